sotd_library(sotd_backends USES sotd_compiler sotd_ops)
