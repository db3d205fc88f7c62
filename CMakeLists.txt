cmake_minimum_required(VERSION 3.25)
project(sotd VERSION 0.1.0 LANGUAGES NONE)

include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  unset(CMAKE_CXX_COMPILER CACHE) # So that the next attempt looks again.
  message(FATAL_ERROR "sotd needs a C++20 compiler. On Debian:\n  apt-get install g++")
endif()
enable_language(CXX)

option(SOTD_TESTS "Build the C++ tests and test tools" OFF)
option(SOTD_IN_PLACE "Put what the package needs into client_py/sotd, for development" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Quicker to build; the loops that -O3 would help are in the kernels that the daemon compiles.
string(REPLACE -O3 -O2 CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

include(cmake/dependencies.cmake)
include(cmake/targets.cmake)

add_subdirectory(proto)
add_subdirectory(base)
add_subdirectory(translator/bytecode)
add_subdirectory(translator/sir)
add_subdirectory(translator/simulator)
add_subdirectory(translator/pycode)
add_subdirectory(translator/compiler)
add_subdirectory(translator/backends)
add_subdirectory(cache)
add_subdirectory(server)
add_subdirectory(client_py)

add_custom_target(sotd_package)
add_dependencies(sotd_package sotd-server sotd_native)
if(TARGET sotd_shim)
  add_dependencies(sotd_package sotd_shim)
endif()

if(NOT SOTD_IN_PLACE)
  include(cmake/wheel.cmake)
endif()

if(SOTD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
