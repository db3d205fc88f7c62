#pragma once

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "translator/simulator/objects/heap.h"
#include "translator/simulator/tensors/gradients.h"

namespace sotd::sir {
struct Amp;
struct Argument;
struct Graph;
struct Op;
struct TensorMeta;
class Builder;
}  // namespace sotd::sir

namespace sotd::simulator {

// The objects that a tensor's `dtype` and `place` give.
Value DTypeOf(Heap& heap, const sir::TensorMeta& meta);
Value PlaceOf(Heap& heap, const sir::TensorMeta& meta);

// Ties the simulation's tensors to the graph that computes them.
class Tensors {
 public:
  explicit Tensors(Heap& heap);
  ~Tensors();

  void set_misjudgements(uint32_t count) { misjudgements_ = count; }  // See v1.Entry.

  // Records a call of one of Paddle's native functions, and returns what it would return.
  Value CallLeaf(const std::string& callee, const Values& arguments,
                 const std::vector<std::string>& keywords = {});

  // The tensor's dtype, shape and so on, after the ops so far. Valid until the next call here.
  const sir::TensorMeta& MetaOf(Value tensor);
  Values ValuesOf(const std::vector<sir::Size>& sizes);
  // The shape that both broadcast to. Refuses shapes that do not.
  Values Broadcast(const Values& left, const Values& right);
  // Whether `left < right`, or `left == right`. The answer is guarded, and the graph may assume it.
  // Unset unless both are constant ints or made of tensors' sizes.
  std::optional<bool> CompareSizes(Value left, bool asks_less, Value right, bool in_library);
  // The result of the operator of that name, of which one operand is a LearnedInt. Null unless that
  // is a size again.
  Value CombineLearned(std::string_view stem, Value left, Value right);
  // How the script works it out. Unset for one that the graph gives as an output.
  std::optional<DeferredCall> Spell(const LearnedInt& number);
  // Those whose sizes depend on data, if the value is a tensor.
  std::vector<int> LearnedAxesOf(Value value) const;

  Value TypeOfShapes();  // It depends on Paddle's version.

  // The elements of a small tensor of ints or bools, if sizes tell them.
  std::optional<Values> ContentsOf(Value tensor);
  // Whether the value is a tensor whose data cannot be had without running the graph.
  bool HidesData(Value value);
  // A Reading of a float without axes, or null. It is made only in a graph with derivatives, where
  // a break would give each tensor that is alive a backward through the whole graph.
  Value ReadLater(Value tensor);
  // Moves the break to the first Reading, if the derivatives that it expected have not come.
  void CheckReadings() const;
  // The data of a tensor that does not hide it, as a NumPy array.
  Value ArrayOf(Value tensor);
  // What a helper of the worker's says of a tensor of indices. The guards ask it in each call, so
  // they must be able to make the tensor ahead of the graph. Otherwise null.
  Value Foresee(const std::string& helper, Value indices);
  // A new tensor with the data of a NumPy array.
  Value FromArray(Value array, Value dtype, Value place, Value stop_gradient);

  Gradients& gradients() { return gradients_; }
  // The leaves that a backward from `root` would reach. Refuses if that is not known.
  Values LeavesOf(Value root);
  // The worker's tensors whose histories those of the roots may pass into.
  Values InputsBehind(const Values& roots);
  bool IsOwnLeaf(Value tensor);

  bool IsGradEnabled();
  const sir::Amp& amp();
  void SetAmp(sir::Amp amp);
  size_t op_count() const;
  // Null until the simulation has used a tensor.
  const sir::Builder* builder() const;

  // The graph that gives `outputs`, unless there are no ops. Appends the guard nodes that feed it.
  std::optional<sir::Graph> Finish(const Values& outputs, std::vector<uint32_t>& input_nodes);
  // Whether the guard node gives a symbolic size or stride of one of the worker's tensors.
  bool IsSizeNode(uint32_t node) const;

 private:
  struct Recording;

  Recording& Begin();
  uint32_t GraphValueOf(Value value);
  Value AsOperand(const std::string& callee, const Values& arguments, Value value);
  sir::Argument ToArgument(const std::string& callee, const Values& arguments, Value value,
                           int& depth);
  Value FromArgument(const sir::Argument& argument);
  absl::StatusOr<sir::Argument> Record(sir::Op call);

  Heap* heap_;
  Gradients gradients_;
  uint32_t misjudgements_ = 0;
  Value type_of_shapes_ = nullptr;
  std::unique_ptr<Recording> recording_;  // Made on first use, since it guards Paddle's modes.
  std::optional<Tick> early_reading_;     // The first, if it came before any derivative.
};

}  // namespace sotd::simulator
