# The Python in whose packages to look for Paddle and for oneDNN's headers.
if(NOT DEFINED SOTD_HEADERS_PYTHON)
  set(SOTD_HEADERS_PYTHON "${Python_EXECUTABLE}")
endif()
execute_process(COMMAND "${SOTD_HEADERS_PYTHON}" "${PROJECT_SOURCE_DIR}/cmake/python_packages.py"
                OUTPUT_VARIABLE packages COMMAND_ERROR_IS_FATAL ANY)
foreach(key onednn_include paddle_folder paddle_build)
  string(JSON ${key} GET "${packages}" ${key})
endforeach()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cc)
if(NOT onednn_include)
  message(WARNING "Without oneDNN's headers, Paddle will run all products and convolutions.")
  list(FILTER sources EXCLUDE REGEX "/native/program/onednn/")
endif()
Python_add_library(sotd_native MODULE WITH_SOABI ${sources})
target_link_libraries(sotd_native PRIVATE sotd_settings Threads::Threads ${CMAKE_DL_LIBS})
target_include_directories(sotd_native SYSTEM PRIVATE ${onednn_include})
target_compile_definitions(sotd_native PRIVATE "SOTD_WITH_ONEDNN=$<BOOL:${onednn_include}>")
target_compile_definitions(sotd_native PRIVATE SOTD_VERSION="${PROJECT_VERSION}")
target_link_options(sotd_native PRIVATE LINKER:--build-id=sha1)  # Part of every cache key.
# It runs on every call, so it is optimised in every kind of build. A call finds the caches cold,
# where each stub of the PLT would be one more miss.
target_compile_options(sotd_native PRIVATE -O2 -fno-plt)
set_target_properties(sotd_native PROPERTIES OUTPUT_NAME _native VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY "${SOTD_PACKAGE_DIR}")

# A worker builds the shim from these for any other Paddle.
file(GLOB shim_sources CONFIGURE_DEPENDS RELATIVE "${PROJECT_SOURCE_DIR}" shim/*.cc shim/*.h)
foreach(source IN LISTS shim_sources)
  configure_file("${PROJECT_SOURCE_DIR}/${source}" "${SOTD_PACKAGE_DIR}/shim_source/${source}" COPYONLY)
endforeach()

if(paddle_folder)
  add_subdirectory(shim)
else()
  message(WARNING "Without Paddle there is no autograd shim, so a worker will build it on first use.")
endif()
