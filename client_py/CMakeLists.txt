file(GLOB_RECURSE sources CONFIGURE_DEPENDS native/*.cc)
Python_add_library(sotd_native MODULE WITH_SOABI ${sources})
target_link_libraries(sotd_native PRIVATE sotd_settings)
set_target_properties(sotd_native PROPERTIES OUTPUT_NAME _native
                      LIBRARY_OUTPUT_DIRECTORY "${SOTD_PACKAGE_DIR}")
