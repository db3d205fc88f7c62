# The daemon of a wheel brings its shared libraries along, so it runs where they are not installed.

# An RPATH, unlike a RUNPATH, also serves the libraries' own needs.
target_link_options(sotd-server PRIVATE LINKER:--disable-new-dtags)
set_target_properties(sotd-server PROPERTIES BUILD_RPATH "$ORIGIN/lib")

add_custom_target(
  sotd_libraries ALL
  COMMAND "${Python_EXECUTABLE}" "${PROJECT_SOURCE_DIR}/cmake/bundle_libraries.py"
          "$<TARGET_FILE:sotd-server>"
  VERBATIM)
