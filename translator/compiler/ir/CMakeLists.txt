sotd_library(sotd_ir USES sotd_sir)
