sotd_test(base_test USES sotd_base)
