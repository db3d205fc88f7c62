sotd_library(sotd_base USES sotd_proto OpenSSL::Crypto absl::status absl::statusor absl::strings
             absl::str_format absl::flat_hash_map absl::flat_hash_set)
