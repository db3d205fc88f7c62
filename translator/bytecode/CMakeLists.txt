sotd_library(sotd_bytecode USES sotd_base)
