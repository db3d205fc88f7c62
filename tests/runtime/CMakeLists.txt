sotd_test(replay_plan_test USES sotd_backends)
