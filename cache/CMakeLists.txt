sotd_library(sotd_cache USES sotd_base ${SQLite3_LIBRARIES} PkgConfig::hiredis OpenSSL::Crypto
             absl::time spdlog::spdlog Threads::Threads)
