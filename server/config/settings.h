#pragma once

#include <chrono>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>

#include "cache/remote.h"

namespace sotd::server {

// main.cc describes these, as flags.
struct Settings {
  using Duration = std::chrono::milliseconds;

  struct Tls {
    std::filesystem::path certificate;
    std::filesystem::path key;
    std::filesystem::path client_authority;  // Empty without mutual TLS.
  };

  std::filesystem::path home;
  std::filesystem::path socket;
  bool detach = false;
  std::string starter;
  Duration idle_exit;
  Duration drain_limit;

  std::string tcp_address;  // Empty if there is only the socket.
  std::optional<Tls> tls;
  std::filesystem::path access_file;
  std::string metrics_address;

  std::string log_level;
  bool logs_json = false;
  uint64_t log_bytes = 0;
  uint32_t old_logs = 0;

  uint64_t memory_bytes = 0;
  uint64_t disk_bytes = 0;
  std::optional<cache::Remote::Options> remote;

  uint32_t max_streams = 0;
  Duration handover_after;
  Duration answer_limit;

  std::string compiler;
  int compile_jobs = 0;
  int compile_cores = 0;
  uint32_t compile_memory_mb = 0;
  Duration compile_limit;
  Duration retry_after;
};

}  // namespace sotd::server
