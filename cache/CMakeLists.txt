sotd_library(sotd_cache USES sotd_base SQLite::SQLite3 spdlog::spdlog Threads::Threads)
