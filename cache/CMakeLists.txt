sotd_library(sotd_cache USES sotd_base ${SQLite3_LIBRARIES} spdlog::spdlog Threads::Threads)
