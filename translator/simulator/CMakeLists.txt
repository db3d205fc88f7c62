sotd_library(sotd_simulator USES sotd_bytecode sotd_ops absl::inlined_vector)
