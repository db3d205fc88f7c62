sotd_test(compiler_test USES sotd_compiler)
sotd_tool(native_planner USES sotd_backends)
