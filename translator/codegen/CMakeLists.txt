sotd_library(sotd_codegen USES sotd_bytecode)
