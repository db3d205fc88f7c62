sotd_test(cache_test USES sotd_cache)
target_compile_definitions(cache_test PRIVATE FIXTURES="${CMAKE_CURRENT_SOURCE_DIR}/fixtures")
