// A step of the build: prebuild_routines COMPILER FOLDER_OF_DAEMON

#include <cstdlib>
#include <iostream>

#include "server/work/prebuilt_routines.h"

int main(int argc, char** argv) {
  if (argc != 3) return EXIT_FAILURE;
  const absl::Status status = sotd::server::PrebuildRoutines(
      {.name = argv[1], .time_limit = std::chrono::hours(1)}, argv[2]);
  if (!status.ok()) std::cerr << status.message() << '\n';
  return status.ok() ? EXIT_SUCCESS : EXIT_FAILURE;
}
