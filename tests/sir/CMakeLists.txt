sotd_tool(sir_builder USES sotd_sir)
