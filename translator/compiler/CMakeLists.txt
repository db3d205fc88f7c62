sotd_library(sotd_compiler USES sotd_ir sotd_ops)

# Generated kernels include no header, so the library is part of their text.
set(library "")
foreach(part vectors chunks integers rows ordering math sums transposes products recurrences
        windows unfolding)
  file(READ cpu/library/${part}.inc text)
  string(APPEND library "${text}\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS cpu/library/${part}.inc)
endforeach()
configure_file(cpu/library/source.cc.in library_source.cc @ONLY)
target_sources(sotd_compiler PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/library_source.cc")
