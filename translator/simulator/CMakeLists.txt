sotd_library(sotd_simulator USES sotd_bytecode sotd_sir absl::inlined_vector)
