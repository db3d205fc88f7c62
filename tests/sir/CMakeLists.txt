sotd_test(sir_test USES sotd_sir)
sotd_tool(sir_builder USES sotd_sir)
