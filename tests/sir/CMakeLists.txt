sotd_test(sir_test USES sotd_ops)
sotd_tool(sir_builder USES sotd_ops)
