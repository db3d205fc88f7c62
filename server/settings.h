#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <string>

namespace sotd::server {

// main.cc describes these, as flags.
struct Settings {
  using Duration = std::chrono::milliseconds;

  std::filesystem::path home;
  std::filesystem::path socket;
  bool detach = false;
  std::string log_level;
  Duration idle_exit;
  Duration drain_limit;

  uint64_t memory_bytes = 0;
  uint64_t disk_bytes = 0;

  uint32_t max_streams = 0;
  Duration handover_after;
  Duration answer_limit;

  std::string compiler;
  int compile_jobs = 0;
  Duration compile_limit;
  Duration retry_after;
};

}  // namespace sotd::server
