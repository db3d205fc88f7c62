sotd_test(server_test USES sotd_server)
