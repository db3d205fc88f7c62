sotd_library(sotd_ops USES sotd_sir sotd_ir)
