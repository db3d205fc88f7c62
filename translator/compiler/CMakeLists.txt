sotd_library(sotd_compiler USES sotd_sir)
