#pragma once

#include <initializer_list>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "translator/sir/builder.h"
#include "translator/sir/rule.h"

namespace sotd::sir {

absl::Status WouldRaise(std::string_view why);
absl::Status DependsOnData(std::string_view why);
absl::Status NotSupported(std::string_view why);

// Of a dtype, a VarType, or a string such as "float32".
std::optional<DType> DTypeOf(const Argument& argument);

struct Tensor : TensorMeta {
  ValueId id;
};

// One call, while a rule works on it. It reads the builder and changes only itself, so a rule may
// give up at any point.
class Context {
 public:
  using Attributes = std::vector<std::pair<std::string, Attribute>>;

  Context(const Builder& builder, Op op);

  // Binds the arguments, applies the rule, and makes the checks that all rules share.
  absl::Status Run(const Leaf& leaf);

  // The arguments, by the names of the signature, whose types they are known to have.
  const Argument& argument(std::string_view name) const;
  bool has(std::string_view name) const { return !argument(name).is_none(); }
  Tensor tensor(std::string_view name) const { return TensorOf(argument(name)); }
  std::vector<Tensor> tensors(std::string_view name) const;
  bool flag(std::string_view name) const;
  int64_t integer(std::string_view name) const;
  double real(std::string_view name) const;
  Ints integers(std::string_view name) const;  // None is empty.
  std::string_view text(std::string_view name) const;
  DType dtype(std::string_view name) const;

  bool IsTensor(const Argument& argument) const;
  Tensor TensorOf(const Argument& argument) const;
  // Unset unless it is a constant number or a scalar input.
  std::optional<ScalarType> NumberType(const Argument& argument) const;
  // Turns the scalar inputs within an argument into constants.
  void Pin(Argument& argument);
  // The number that a tensor was filled with, if nothing can have changed it since. Else None.
  Constant FillOf(const Tensor& tensor) const;

  bool Equal(const Size& a, const Size& b) { return assumptions_.Equal(a, b); }
  bool Equal(const Shape& a, const Shape& b) { return assumptions_.Equal(a, b); }
  bool Less(const Size& a, const Size& b) { return assumptions_.Less(a, b); }
  int64_t Fix(const Size& size) { return assumptions_.Fix(size); }
  bool IsEmpty(const Shape& shape) { return Equal(ElementCount(shape), 0); }
  bool IsContiguous(const TensorMeta& meta);  // False if its strides are unknown.

  const Rule& rule() const { return leaf_->rule; }
  const Signature& signature() const { return leaf_->signature; }
  bool in_place() const { return leaf_->in_place; }
  Op& op() { return op_; }
  bool on_cpu() const { return place_ == "cpu"; }

  // Gives the op its form, under the rule's name for it.
  void Describe(std::initializer_list<std::string_view> operands, Attributes attributes = {});
  // Names the dtype that picks the kernel, if it is not that of the first tensor.
  void RunAs(DType dtype) { kernel_dtype_ = dtype; }

  // Results. They need a gradient if an argument that one flows to does.
  Argument New(DType dtype, Shape shape);
  Argument Filled(DType dtype, Shape shape, Constant fill);
  Argument View(const Tensor& base, Shape shape, std::optional<Shape> strides);
  Argument MayView(const Tensor& base, Shape shape);
  // Another Python object with the same storage and autograd state.
  Argument Twin(const Tensor& base);
  // The argument itself, which has this meta from now on.
  Argument Same(Tensor tensor);
  // The argument itself, with new data.
  Outcome Write(Tensor tensor);
  // A result with no more said of it than its meta.
  Argument Define(TensorMeta meta, std::vector<ValueId> aliases);
  // Turns the op's one new result into a write to its first argument.
  Outcome WriteResultInPlace();

 private:
  friend class Builder;

  size_t IndexOf(std::string_view name) const;
  absl::Status Bind();
  absl::Status Accept(const Parameter& parameter, Argument& argument);
  bool Fits(Parameter::Type type, const Argument& argument) const;
  absl::Status FindPlace();
  absl::Status CheckKernel();
  Operand OperandOf(const Argument& argument) const;

  const Builder& builder_;
  Op op_;
  const Leaf* leaf_ = nullptr;
  std::vector<Argument*> bound_;  // For each parameter; null where its fallback holds.
  std::string place_;
  std::optional<DType> kernel_dtype_;
  bool needs_gradient_ = false;

  // For the builder to take over.
  Assumptions assumptions_;
  std::vector<ValueId> pins_;
  ValueId next_value_;
  Constant fill_;
  std::optional<ValueId> twin_of_;
};

}  // namespace sotd::sir
