sotd_library(sotd_sir USES sotd_base)
