# How each folder becomes a target.

# Where the built parts of the Python package go. A wheel installs them from there.
if(SOTD_IN_PLACE)
  set(SOTD_PACKAGE_DIR "${PROJECT_SOURCE_DIR}/client_py/sotd")
else()
  set(SOTD_PACKAGE_DIR "${PROJECT_BINARY_DIR}/package")
  install(DIRECTORY "${SOTD_PACKAGE_DIR}/" DESTINATION sotd USE_SOURCE_PERMISSIONS)
endif()

add_library(sotd_settings INTERFACE)
target_include_directories(sotd_settings INTERFACE "${PROJECT_SOURCE_DIR}")
target_compile_options(sotd_settings INTERFACE -Wall -Wextra -Werror=switch
                       -Wno-missing-field-initializers)

# sotd_library(NAME USES target...): every source below this folder, except a main.cc and
# those of a subfolder that is a target itself.
function(sotd_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
  list(FILTER sources EXCLUDE REGEX "/main\\.cc$")
  file(GLOB others */CMakeLists.txt)
  foreach(other IN LISTS others)
    cmake_path(GET other PARENT_PATH folder)
    file(GLOB_RECURSE theirs "${folder}/*.cc")
    list(REMOVE_ITEM sources ${theirs})
  endforeach()
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC sotd_settings ${arg_USES})
endfunction()

# sotd_test(NAME USES target...): one GoogleTest program of this folder's *_test.cc.
function(sotd_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE ${arg_USES} GTest::gmock GTest::gtest_main)
  target_compile_options(${name} PRIVATE -O0)
  add_test(NAME ${name} COMMAND ${name})
endfunction()

# sotd_tool(NAME USES target...): a program of NAME.cc, in build/tools, that Python tests drive.
function(sotd_tool name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" USES)
  add_executable(${name} ${name}.cc)
  target_link_libraries(${name} PRIVATE ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${PROJECT_SOURCE_DIR}/build/tools")
endfunction()
