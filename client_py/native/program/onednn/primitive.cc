#include "client_py/native/program/onednn/primitive.h"

#include <atomic>
#include <stdexcept>
#include <utility>

#include "client_py/native/program/blocks.h"
#include "client_py/native/program/onednn/api.h"
#include "client_py/native/program/onednn/convolution.h"
#include "client_py/native/program/onednn/matrix_product.h"

namespace sotd::native::onednn {
namespace {

template <typename T>
using Handle = std::unique_ptr<T, dnnl_status_t (*)(T*)>;

// The scratchpad is ours, because oneDNN's own ties a primitive to the thread that made it.
Handle<dnnl_primitive_attr> MakeAttributes(bool rounds = false) {
  const Api& api = Library();
  dnnl_primitive_attr_t attributes = nullptr;
  Check(api.primitive_attr_create(&attributes), "make attributes");
  Handle<dnnl_primitive_attr> owner(attributes, api.primitive_attr_destroy);
  Check(api.primitive_attr_set_scratchpad_mode(attributes, dnnl_scratchpad_mode_user),
        "take a scratchpad");
  if (rounds) Check(api.primitive_attr_set_fpmath_mode(attributes, dnnl_fpmath_mode_bf16), "round");
  return owner;
}

dnnl_stream_t StreamOfThread() {
  thread_local const Handle<dnnl_stream> stream = [] {
    const Api& api = Library();
    dnnl_stream_t made = nullptr;
    Check(api.stream_create(&made, api.engine, dnnl_stream_default_flags), "make a stream");
    return Handle<dnnl_stream>(made, api.stream_destroy);
  }();
  return stream.get();
}

Layout ChannelsLast(const Extents& shape) {
  const int64_t row = shape[3] * shape[1];
  return Layout::Of({shape, {shape[2] * row, 1, row, shape[1]}});
}

class Primitive final : public Executable {
 public:
  Primitive(const dnnl_primitive_desc* description, const std::vector<int>& roles,
            std::string implementation)
      : implementation_(std::move(implementation)) {
    for (const int role : roles) AddOperand(description, role);
    AddOperand(description, DNNL_ARG_SCRATCHPAD);
    workspace_bytes_ = Aligned(operands_.back().layout.Bytes());
    if (workspace_bytes_ == 0) operands_.pop_back();
    dnnl_primitive_t primitive = nullptr;
    const auto lock = LockAgainstFork();
    Check(api_.primitive_create(&primitive, description), "generate code");
    primitive_.reset(primitive);
  }
  ~Primitive() override { delete spare_.load(); }

  void Run(void* const* operands, std::byte* workspace) const override {
    std::unique_ptr<Binding> binding(spare_.exchange(nullptr));
    if (binding == nullptr) binding = Bind();
    for (size_t i = 0; i < operands_.size(); ++i) {
      void* data = operands_[i].role == DNNL_ARG_SCRATCHPAD ? workspace : operands[i];
      Check(api_.memory_set_data_handle(binding->arguments[i].memory, data), "bind an operand");
    }
    Check(api_.primitive_execute(primitive_.get(), StreamOfThread(),
                                 static_cast<int>(operands_.size()), binding->arguments.data()),
          "run a primitive");
    delete spare_.exchange(binding.release());
  }

  size_t WorkspaceBytes() const override { return workspace_bytes_; }
  std::string Method() const override { return implementation_; }

 private:
  struct Operand {
    int role;
    Layout layout;
  };
  // oneDNN's objects for the operands' addresses. They serve one run at a time.
  struct Binding {
    std::vector<Handle<dnnl_memory>> memories;
    std::vector<dnnl_exec_arg_t> arguments;
  };

  void AddOperand(const dnnl_primitive_desc* description, int role) {
    operands_.push_back({role, Layout::CopyOf(api_.primitive_desc_query_md(
                                   description, dnnl_query_exec_arg_md, role))});
  }

  std::unique_ptr<Binding> Bind() const {
    auto binding = std::make_unique<Binding>();
    for (const auto& [role, layout] : operands_) {
      dnnl_memory_t memory = nullptr;
      Check(api_.memory_create(&memory, layout.get(), api_.engine, DNNL_MEMORY_NONE),
            "describe an operand");
      binding->memories.emplace_back(memory, api_.memory_destroy);
      binding->arguments.push_back({role, memory});
    }
    return binding;
  }

  const Api& api_ = Library();
  std::string implementation_;
  std::vector<Operand> operands_;
  size_t workspace_bytes_;
  Handle<dnnl_primitive> primitive_{nullptr, api_.primitive_destroy};
  mutable std::atomic<Binding*> spare_ = nullptr;
};

}  // namespace

Layout::Layout(dnnl_memory_desc* description)
    : description_(description, Library().memory_desc_destroy) {}

Layout Layout::Of(const Strided& array) {
  dnnl_memory_desc_t description = nullptr;
  Check(
      Library().memory_desc_create_with_strides(&description, static_cast<int>(array.shape.size()),
                                                array.shape.data(), dnnl_f32, array.strides.data()),
      "describe an array");
  return Layout(description);
}

Layout Layout::Any(const Extents& shape) {
  dnnl_memory_desc_t description = nullptr;
  Check(Library().memory_desc_create_with_tag(&description, static_cast<int>(shape.size()),
                                              shape.data(), dnnl_f32, dnnl_format_tag_any),
        "describe an array");
  return Layout(description);
}

Layout Layout::CopyOf(const dnnl_memory_desc* description) {
  dnnl_memory_desc_t copy = nullptr;
  Check(Library().memory_desc_clone(&copy, description), "copy a layout");
  return Layout(copy);
}

size_t Layout::Bytes() const { return Library().memory_desc_get_size(get()); }

bool operator==(const Layout& a, const Layout& b) {
  return Library().memory_desc_equal(a.get(), b.get()) != 0;
}

Descriptor::Descriptor(dnnl_primitive_desc* description, std::vector<int> roles)
    : roles_(std::move(roles)) {
  if (description != nullptr) description_.reset(description, Library().primitive_desc_destroy);
}

Descriptor Descriptor::For(const MatrixProduct& product) {
  const Api& api = Library();
  std::vector<int> roles = {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST};
  dnnl_primitive_desc_t description = nullptr;
  const auto lock = LockAgainstFork();
  api.matmul_primitive_desc_create(
      &description, api.engine, Layout::Of(product.left).get(), Layout::Of(product.right).get(),
      nullptr, Layout::Of(product.result).get(), MakeAttributes(product.rounds).get());
  return {description, std::move(roles)};
}

Descriptor Descriptor::For(const Convolution& convolution, const Layout& weights) {
  const Api& api = Library();
  const Layout input = ChannelsLast(convolution.input);
  const Layout output = ChannelsLast(convolution.output);
  const int64_t* strides = convolution.strides.data();
  const dnnl_dims_t gaps = {convolution.dilations[0] - 1, convolution.dilations[1] - 1};
  const int64_t* before = convolution.padding_before.data();
  const int64_t* after = convolution.padding_after.data();
  const auto attributes = MakeAttributes(convolution.rounds);
  const auto lock = LockAgainstFork();

  dnnl_primitive_desc_t description = nullptr;
  const bool is_forward = convolution.pass == Convolution::Pass::kForward;
  api.convolution_forward_primitive_desc_create(
      &description, api.engine, is_forward ? dnnl_forward_inference : dnnl_forward_training,
      dnnl_convolution_direct, input.get(), weights.get(), nullptr, output.get(), strides, gaps,
      before, after, attributes.get());
  Descriptor forward(std::exchange(description, nullptr),
                     {DNNL_ARG_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DST});
  if (is_forward) return forward;

  if (convolution.pass == Convolution::Pass::kInputGradient) {
    api.convolution_backward_data_primitive_desc_create(
        &description, api.engine, dnnl_convolution_direct, input.get(), weights.get(), output.get(),
        strides, gaps, before, after, forward.description_.get(), attributes.get());
    return {description, {DNNL_ARG_DIFF_SRC, DNNL_ARG_WEIGHTS, DNNL_ARG_DIFF_DST}};
  }
  api.convolution_backward_weights_primitive_desc_create(
      &description, api.engine, dnnl_convolution_direct, input.get(), weights.get(), nullptr,
      output.get(), strides, gaps, before, after, forward.description_.get(), attributes.get());
  return {description, {DNNL_ARG_SRC, DNNL_ARG_DIFF_WEIGHTS, DNNL_ARG_DIFF_DST}};
}

Descriptor Descriptor::ForReorder(const Layout& from, const Layout& to) {
  const Api& api = Library();
  dnnl_primitive_desc_t description = nullptr;
  const auto lock = LockAgainstFork();
  api.reorder_primitive_desc_create(&description, from.get(), api.engine, to.get(), api.engine,
                                    MakeAttributes().get());
  return {description, {DNNL_ARG_FROM, DNNL_ARG_TO}};
}

std::string Descriptor::Implementation() const {
  const char* name = nullptr;
  Check(Library().primitive_desc_query(description_.get(), dnnl_query_impl_info_str, 0,
                                       static_cast<void*>(&name)),
        "name an implementation");
  return name;
}

Layout Descriptor::LayoutOf(size_t operand) const {
  return Layout::CopyOf(Library().primitive_desc_query_md(description_.get(),
                                                          dnnl_query_exec_arg_md, roles_[operand]));
}

std::unique_ptr<Executable> Descriptor::Generate() const {
  if (description_ == nullptr) throw std::runtime_error("oneDNN has no implementation of a task");
  return std::make_unique<Primitive>(description_.get(), roles_, Implementation());
}

}  // namespace sotd::native::onednn
