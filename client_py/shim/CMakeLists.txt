# Paddle's libraries are in the process before this one is, and are found by name: it has no rpath.
add_library(sotd_shim MODULE created_nodes.cc draws.cc gradients.cc histories.cc kept.cc nodes.cc
                             relay.cc shim.cc subgraph.cc)
target_include_directories(sotd_shim SYSTEM PRIVATE "${paddle_folder}/include")
string(JSON paddle_version GET "${paddle_build}" 0)
string(REGEX REPLACE "^([0-9]+)\\.([0-9]+).*" "(\\1*100+\\2)" paddle_number "${paddle_version}")
target_compile_definitions(sotd_shim PRIVATE "SOTD_PADDLE=${paddle_number}")
target_compile_options(sotd_shim PRIVATE -O3 -fno-plt)
target_link_libraries(
  sotd_shim PRIVATE sotd_settings "${paddle_folder}/base/libpaddle.so"
                    "${paddle_folder}/libs/libphi_core.so" "${paddle_folder}/libs/libcommon.so")
set_target_properties(sotd_shim PROPERTIES SKIP_BUILD_RPATH ON VISIBILITY_INLINES_HIDDEN ON
                      LIBRARY_OUTPUT_DIRECTORY "${SOTD_PACKAGE_DIR}")

file(CONFIGURE OUTPUT "${CMAKE_CURRENT_BINARY_DIR}/libsotd_shim.json" CONTENT "${paddle_build}\n")
add_custom_command(
  TARGET sotd_shim POST_BUILD
  COMMAND "${CMAKE_COMMAND}" -E copy "${CMAKE_CURRENT_BINARY_DIR}/libsotd_shim.json"
          "${SOTD_PACKAGE_DIR}"
  VERBATIM)
