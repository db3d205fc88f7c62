sotd_library(sotd_compiler USES sotd_ir sotd_ops)

# Generated kernels include no header, so the library is part of their text.
function(read_library variable)
  set(joined "")
  foreach(part ${ARGN})
    file(READ cpu/library/${part}.inc text)
    string(APPEND joined "${text}\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpu/library/${part}.inc)
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()
read_library(shared basics chunks ordering)
read_library(floats vectors floats lanes integers rows math sums transposes microkernels
             blocks products bfloat16 recurrences windows boxes unfolding convolutions winograd
             winograd_weights depthwise bands)
read_library(doubles vectors doubles lanes integers rows double_math sums transposes
             microkernels blocks products)
configure_file(cpu/library/source.cc.in library_source.cc @ONLY)
target_sources(sotd_compiler PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/library_source.cc")
