// The op that gives a region's output its place in Paddle's autograd graph. The region has already
// run when the op is called, so the op computes nothing, and takes only the inputs that need
// gradients. Its second output is a token that owns all that backward needs: Paddle saves it, and
// frees it, as it does any saved tensor.

#include "client_py/shim/region_op.h"

#include <cstdint>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "client_py/shim/dense.h"
#include "client_py/shim/paddle_internals.h"
#include "paddle/common/enforce.h"
#include "paddle/phi/api/ext/op_meta_info.h"

namespace sotd::shim {
namespace {

struct Pending {
  struct Kept {
    std::shared_ptr<phi::DenseTensor> tensor;
    std::shared_ptr<phi::Allocation> storage;  // The tensor may be given another.
    uint32_t version;
  };
  struct Gradient {
    phi::DataType dtype;
    phi::DDim shape;
  };

  std::unique_ptr<Backward> backward;
  std::vector<Kept> kept;
  Gradient of_output;
  std::vector<Gradient> of_inputs;
};

using Token = OwnedAllocation<std::unique_ptr<Pending>>;

thread_local std::shared_ptr<phi::TensorBase> staged_output;
thread_local std::unique_ptr<Pending> staged_pending;

void RecordRegion(paddle::CustomOpKernelContext* context) {
  std::unique_ptr<Pending> pending = std::move(staged_pending);
  if (pending == nullptr) throw std::runtime_error("only sotd can call this op");
  pending->of_inputs.reserve(context->AllMutableInput()->size());
  for (const paddle::Tensor& input : *context->AllMutableInput()) {
    pending->of_inputs.push_back({input.dtype(), input.dims()});
  }
  static uint8_t token_value = 0;
  context->MutableOutputAt(0)->set_impl(std::move(staged_output));
  context->MutableOutputAt(1)->set_impl(
      DenseOver(&token_value, 1, std::move(pending), phi::DataType::UINT8, phi::DDim({1})));
}

const Pending& PendingOf(paddle::CustomOpKernelContext& context) {
  const auto [begin, end] = context.InputRangeAt(0);
  const phi::DenseTensor* dense = begin == end ? nullptr : DenseOf(context.InputAt(begin));
  const auto* token =
      dense == nullptr ? nullptr : dynamic_cast<const Token*>(dense->Holder().get());
  if (token == nullptr) {
    throw std::runtime_error(
        "backward ran through this graph before, and freed what it had saved. To run it again, "
        "pass retain_graph=True the first time.");
  }
  for (const Pending::Kept& kept : token->owner()->kept) {
    if (kept.tensor->InplaceVersionCounter().CurrentVersion() != kept.version) {
      throw std::runtime_error(
          "a tensor of shape " + kept.tensor->dims().to_str() +
          " that a compiled backward reads has been modified by an inplace operation. Clone it "
          "first, or set SOTD_BACKEND=replay, which saves only what eager Paddle saves.");
    }
  }
  return *token->owner();
}

void DifferentiateRegion(paddle::CustomOpKernelContext* context) {
  const Pending& pending = PendingOf(*context);
  paddle::Tensor incoming = context->InputAt(context->InputRangeAt(1).first);
  const int64_t size = common::product(pending.of_output.shape);
  if (!incoming.has_allocation() || (incoming.numel() == 0 && size > 0)) return;  // It is None.
  if (!incoming.is_dense_tensor() || !incoming.is_cpu() || incoming.numel() != size) {
    throw std::runtime_error(
        "a compiled backward needs a dense gradient of its output's size, on the CPU. Set "
        "SOTD_BACKEND=replay.");
  }
  if (!incoming.is_contiguous()) incoming = incoming.contiguous();
  if (incoming.dtype() != pending.of_output.dtype)
    incoming = incoming.cast(pending.of_output.dtype);

  std::vector<void*> gradients;
  gradients.reserve(pending.of_inputs.size());
  for (const auto& [dtype, shape] : pending.of_inputs) {
    const size_t bytes = common::product(shape) * phi::SizeOf(dtype);
    std::shared_ptr<std::byte> block = pending.backward->Allocate(bytes);
    void* data = block.get();
    paddle::Tensor* gradient = context->MutableOutputAt(gradients.size());
    gradient->set_impl(DenseOver(data, bytes, std::move(block), dtype, shape));
    // As each of eager's backwards does. A leaf's `grad` keeps the flag.
    egr::PassStopGradientIter{.stop_gradient = false}.visit(
        egr::EagerUtils::autograd_meta(gradient));
    gradients.push_back(data);
  }
  pending.backward->Run(incoming.data(), gradients);
}

void RefuseSecondDerivative(paddle::CustomOpKernelContext* /*context*/) {
  throw std::runtime_error(
      "a compiled backward cannot be differentiated. For higher-order gradients, set "
      "SOTD_BACKEND=replay, or pass backend=\"replay\" to sotd.to_static.");
}

// Paddle turns its own exceptions into Python's, and aborts on any other.
template <void (*kernel)(paddle::CustomOpKernelContext*)>
void WithPaddleErrors(paddle::CustomOpKernelContext* context) {
  try {
    kernel(context);
  } catch (const std::bad_alloc&) {
    PADDLE_THROW(common::errors::ResourceExhausted("sotd: no memory for a compiled backward."));
  } catch (const std::runtime_error& error) {
    PADDLE_THROW(common::errors::PreconditionNotMet("sotd: %s", error.what()));
  }
}

}  // namespace

void DefineRegionOp() {
  using paddle::Grad;
  const std::string inputs = paddle::Vec("Inputs");
  paddle::OpMetaInfoBuilder(Shim::kOpName, 0)
      .Inputs({inputs})
      .Outputs({"Output", "Token"})
      .SetKernelFn(WithPaddleErrors<RecordRegion>);
  paddle::OpMetaInfoBuilder(Shim::kOpName, 1)
      .Inputs({"Token", Grad("Output")})
      .Outputs({paddle::Optional(Grad(inputs))})
      .SetKernelFn(WithPaddleErrors<DifferentiateRegion>);
  paddle::OpMetaInfoBuilder(Shim::kOpName, 2)
      .Inputs({"Token"})
      .Outputs({Grad("Token"), Grad(Grad("Output"))})
      .SetKernelFn(WithPaddleErrors<RefuseSecondDerivative>);
}

void StageRegionOp(TensorObject output, std::span<const TensorObject> read_by_backward,
                   std::unique_ptr<Backward> backward) {
  auto pending = std::make_unique<Pending>();
  pending->backward = std::move(backward);
  pending->of_output = {TensorIn(output).dtype(), TensorIn(output).dims()};
  pending->kept.reserve(read_by_backward.size());
  for (TensorObject object : read_by_backward) {
    const auto dense = std::static_pointer_cast<phi::DenseTensor>(TensorIn(object).impl());
    pending->kept.push_back(
        {dense, dense->Holder(), dense->InplaceVersionCounter().CurrentVersion()});
  }
  staged_output = TensorIn(output).impl();
  staged_pending = std::move(pending);
}

}  // namespace sotd::shim
