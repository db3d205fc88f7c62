sotd_library(sotd_compiler USES sotd_ir sotd_ops)

# Generated kernels include no header, so the library is text in the daemon.
# The variable gets a string literal for each file.
function(read_library variable)
  set(joined "")
  foreach(part ${ARGN})
    file(READ cpu/library/${part}.inc text)
    string(APPEND joined "R\"library(${text}\n)library\",\n")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpu/library/${part}.inc)
  endforeach()
  set(${variable} "${joined}" PARENT_SCOPE)
endfunction()
read_library(shared basics chunks ordering)
read_library(float_core vectors floats lanes integers)
read_library(float_sections rows math remainder sums products windows boxes layers depthwise bands)
read_library(double_core vectors doubles lanes integers)
read_library(double_sections rows double_math remainder sums products)
read_library(routines routines/transposes routines/microkernels routines/blocks routines/matrices
             routines/few_rows routines/products)
read_library(float_routines routines/bfloat16 routines/recurrences routines/unfolding
             routines/convolutions routines/winograd routines/winograd_weights routines/depthwise)
configure_file(cpu/library/source.cc.in library_source.cc @ONLY)
target_sources(sotd_compiler PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/library_source.cc")
