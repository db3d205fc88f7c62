# Generated files share the names of their statics.
set(CMAKE_UNITY_BUILD OFF)

set(out "${CMAKE_CURRENT_BINARY_DIR}")
set(python_out "${SOTD_PACKAGE_DIR}/v1")
file(MAKE_DIRECTORY "${python_out}")
file(TOUCH "${python_out}/__init__.py")

file(GLOB protos CONFIGURE_DEPENDS sotd/v1/*.proto)
foreach(proto ${protos})
  get_filename_component(name "${proto}" NAME_WE)
  set(stem "${out}/sotd/v1/${name}")
  add_custom_command(
    OUTPUT "${stem}.pb.cc" "${stem}.pb.h" "${python_out}/${name}_pb2.py"
    COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}" "--cpp_out=${out}" "--python_out=${out}"
            "--pyi_out=${out}" "${proto}"
    COMMAND "${CMAKE_COMMAND}" -E copy "${stem}_pb2.py" "${stem}_pb2.pyi" "${python_out}"
    DEPENDS "${proto}"
    VERBATIM)
  list(APPEND sources "${stem}.pb.cc")
endforeach()

add_library(sotd_proto STATIC ${sources})
target_include_directories(sotd_proto SYSTEM PUBLIC "${out}")
target_link_libraries(sotd_proto PUBLIC PkgConfig::protobuf)

# The service's stubs. Python calls it through generic ones.
set(stem "${out}/sotd/v1/service.grpc")
add_custom_command(
  OUTPUT "${stem}.pb.cc" "${stem}.pb.h"
  COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}" "--grpc_out=${out}"
          "--plugin=protoc-gen-grpc=${GRPC_CPP_PLUGIN}"
          "${CMAKE_CURRENT_SOURCE_DIR}/sotd/v1/service.proto"
  DEPENDS sotd/v1/service.proto
  VERBATIM)
set(health "${out}/grpc/health/v1/health")
add_custom_command(
  OUTPUT "${health}.pb.cc" "${health}.pb.h"
  COMMAND "${PROTOC}" -I "${CMAKE_CURRENT_SOURCE_DIR}" "--cpp_out=${out}"
          "${CMAKE_CURRENT_SOURCE_DIR}/grpc/health/v1/health.proto"
  DEPENDS grpc/health/v1/health.proto
  VERBATIM)
add_library(sotd_grpc STATIC "${stem}.pb.cc" "${health}.pb.cc")
target_link_libraries(sotd_grpc PUBLIC sotd_proto PkgConfig::grpc)

# One target owns the rules above, so that a lint can run them without compiling anything.
add_custom_target(sotd_generated DEPENDS ${sources} "${stem}.pb.cc" "${health}.pb.cc")
add_dependencies(sotd_proto sotd_generated)
