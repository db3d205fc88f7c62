sotd_test(replay_plan_test USES sotd_backends)
target_sources(replay_plan_test PRIVATE "${PROJECT_SOURCE_DIR}/client_py/native/plan/race.cc")
