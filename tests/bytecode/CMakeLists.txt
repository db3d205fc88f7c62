sotd_test(bytecode_test USES sotd_bytecode)
sotd_tool(bytecode_tool USES sotd_pycode)
