sotd_library(sotd_cache USES sotd_base ${SQLite3_LIBRARIES} PkgConfig::hiredis OpenSSL::SSL
             absl::time spdlog::spdlog Threads::Threads)
