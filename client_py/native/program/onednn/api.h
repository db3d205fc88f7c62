#pragma once

// oneDNN's C functions, found at run time: a second library of the name that Paddle has loaded
// would not load, and this module must import without Paddle.

#include <oneapi/dnnl/dnnl_config.h>
#undef DNNL_EXPERIMENTAL_SPARSE  // Paddle's build is without it.
#include <oneapi/dnnl/dnnl.h>
#include <oneapi/dnnl/dnnl_debug.h>

#include <mutex>

namespace sotd::native::onednn {

#define SOTD_ONEDNN_FUNCTIONS(F)                        \
  F(convolution_backward_data_primitive_desc_create)    \
  F(convolution_backward_weights_primitive_desc_create) \
  F(convolution_forward_primitive_desc_create)          \
  F(engine_create)                                      \
  F(matmul_primitive_desc_create)                       \
  F(memory_create)                                      \
  F(memory_desc_clone)                                  \
  F(memory_desc_create_with_strides)                    \
  F(memory_desc_create_with_tag)                        \
  F(memory_desc_destroy)                                \
  F(memory_desc_equal)                                  \
  F(memory_desc_get_size)                               \
  F(memory_destroy)                                     \
  F(memory_set_data_handle)                             \
  F(primitive_attr_create)                              \
  F(primitive_attr_destroy)                             \
  F(primitive_attr_set_fpmath_mode)                     \
  F(primitive_attr_set_scratchpad_mode)                 \
  F(primitive_create)                                   \
  F(primitive_desc_destroy)                             \
  F(primitive_desc_query)                               \
  F(primitive_desc_query_md)                            \
  F(primitive_destroy)                                  \
  F(primitive_execute)                                  \
  F(reorder_primitive_desc_create)                      \
  F(status2str)                                         \
  F(stream_create)                                      \
  F(stream_destroy)

struct Api {
// NOLINTNEXTLINE(bugprone-macro-parentheses): it declares a name.
#define SOTD_DECLARE_FUNCTION(name) decltype(&dnnl_##name) name;
  SOTD_ONEDNN_FUNCTIONS(SOTD_DECLARE_FUNCTION)
#undef SOTD_DECLARE_FUNCTION

  dnnl_engine_t engine;
};

// Throws std::runtime_error unless oneDNN is available.
const Api& Library();

// Throws std::runtime_error, naming the `action`, unless it succeeded.
void Check(dnnl_status_t status, const char* action);

// Hold this while making a primitive. A fork waits for it, so that the child does not inherit one
// of oneDNN's own locks from a thread that it does not have.
std::unique_lock<std::mutex> LockAgainstFork();

}  // namespace sotd::native::onednn
