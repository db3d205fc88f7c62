sotd_library(sotd_server USES sotd_cache sotd_grpc sotd_bytecode sotd_pycode sotd_backends
             ${GRPC_REFLECTION} PkgConfig::prometheus absl::flags_parse absl::synchronization
             absl::time)
target_compile_definitions(sotd_server PRIVATE SOTD_VERSION="${PROJECT_VERSION}")

add_executable(sotd-server main.cc)
target_link_libraries(sotd-server PRIVATE sotd_server absl::flags
                      absl::failure_signal_handler absl::symbolize)
# The id covers all the code that is linked in. It is part of every cache key.
target_link_options(sotd-server PRIVATE LINKER:--build-id=sha1)
set_target_properties(sotd-server PROPERTIES RUNTIME_OUTPUT_DIRECTORY "${SOTD_PACKAGE_DIR}/bin")
# A shared Abseil knows a flag's type by the address of a symbol, which must not be hidden.
set_target_properties(sotd-server PROPERTIES CXX_VISIBILITY_PRESET default)

add_executable(prebuild_routines prebuild/main.cc)
target_link_libraries(prebuild_routines PRIVATE sotd_server)
add_custom_target(sotd_routines ALL
                  COMMAND prebuild_routines "${CMAKE_CXX_COMPILER}" "${SOTD_PACKAGE_DIR}/bin" VERBATIM)
