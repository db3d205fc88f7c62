#include "translator/compiler/cpu/emit/gathers.h"

#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// An array that a kernel walks. If it has indices, they give the position on the node's axis.
struct Access {
  NodeId array = 0;
  std::optional<NodeId> indices;
};

// A kernel that takes a turn for each element of its indices, or for each row of them.
class IndexedKernel {
 public:
  // It walks `domain` in the order in which `leader` lies.
  IndexedKernel(const EmitContext& context, NodeId id, const Shape& domain, NodeId leader,
                const std::vector<Access>& accesses)
      : context_(context),
        id_(id),
        axis_(context.node(id).as<Axis>().axis),
        text_(context.expressions) {
    std::vector<Shape> strides;
    for (const Access& access : accesses) {
      strides.push_back(StridesOf(access));
      if (access.indices) strides.push_back(context.strides(*access.indices));
    }
    loops_ = MergeLoops(domain, OrderOf(context.strides(leader)), strides);
  }

  // Leaves the innermost loop to a routine, if it runs along a dense row of both arrays.
  void TakeRows(const Access& from, const Access& to) {
    const auto has_rows = [&](const Access& access) {
      const int64_t axis = loops_.back().axis;
      return StridesOf(access)[axis] == 1 &&
             (!access.indices || context_.strides(*access.indices)[axis] == 0);
    };
    if (loops_.empty() || !has_rows(from) || !has_rows(to)) return;
    row_ = std::move(loops_.back());
    loops_.pop_back();
    for (const Access& access : {from, to}) Prefetch(access, row_->extent);
  }

  // Only if no two turns write to one place.
  void Parallelize(const Size& work) {
    std::vector<Loop*> independent;
    for (Loop& loop : loops_) independent.push_back(&loop);
    ParallelizeLoops(independent, work, text_);
  }

  // Sets the whole result to what its places hold before any value comes to them.
  void ClearResult() {
    const Node& node = context_.node(id_);
    const char* call = node.primitive == Primitive::kScatterMax ? "Fill($0, $1, Splat(-kInfinity));"
                                                                : "Clear($0, $1);";
    const std::string result = context_.Writer(id_, text_);
    text_.Line(absl::Substitute(call, result, Number(CountOf(node.shape))));
  }

  const std::optional<Loop>& row() const { return row_; }
  std::string Number(const Size& value) { return text_.Number(value); }

  // The address of this turn's element or row.
  std::string Place(const Access& access) {
    const std::string start = Start(access);
    return access.indices ? Indexed(start, access, Start({*access.indices})) : start;
  }

  // The statement of a turn. The ways to `combine` are in library/rows.inc.
  std::string Move(const char* combine, const Access& from, const Access& to) {
    TakeRows(from, to);
    const std::string source = Place(from);
    const std::string target = Place(to);
    if (!row_) return absl::Substitute("*($2) = $0(*($2), *($1));", combine, source, target);
    return absl::Substitute("MoveRow($0, $1, $2, $3);", combine, source, target,
                            Number(row_->extent));
  }

  KernelText Repeat(const std::string& statement) && {
    OpenLoops(loops_, 0, loops_.size(), text_);
    for (const std::string& prefetch : prefetches_) text_.Line(prefetch);
    text_.Line(statement);
    text_.Close(loops_.size());
    return std::move(text_);
  }

 private:
  // Leaves out the position that indices give.
  std::string Start(const Access& access) {
    std::string place =
        access.array == id_ ? context_.Writer(id_, text_) : context_.Reader(access.array, text_);
    return place += OffsetText(loops_, StridesOf(access), text_);
  }

  std::string Indexed(const std::string& start, const Access& access, const std::string& index) {
    return absl::StrCat(start, " + *(", index, ") * ",
                        Number(context_.strides(access.array)[axis_]));
  }

  // Asks for the row of a later turn, if the table is too large for the cache.
  void Prefetch(const Access& access, const Size& length) {
    const Node& table = context_.node(access.array);
    if (!access.indices || loops_.size() != 1 ||
        Typical(BytesOf(table.shape, table.dtype)) < kUncachedTableBytes) {
      return;
    }
    std::string index = context_.Reader(*access.indices, text_);
    absl::StrAppend(&index, " + Least(i0 + ", kRowsAhead, ", ", Number(loops_[0].extent - 1), ")");
    absl::StrAppend(&index, " * ", Number(context_.strides(*access.indices)[loops_[0].axis]));
    const std::string row = Indexed(Start(access), access, index);
    prefetches_.push_back(absl::Substitute("PrefetchRow($0, $1);", row, Number(length)));
  }

  Shape StridesOf(const Access& access) const {
    Shape strides = context_.strides(access.array);
    if (access.indices) strides[axis_] = 0;
    return strides;
  }

  const EmitContext& context_;
  const NodeId id_;
  const int64_t axis_;
  KernelText text_;
  std::vector<Loop> loops_;
  std::optional<Loop> row_;
  std::vector<std::string> prefetches_;
};

}  // namespace

KernelText EmitGather(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  const Access from = {node.operands[0], node.operands[1]};
  const Access to = {id};
  IndexedKernel kernel(context, id, node.shape, id, {from, to});
  const std::string move = kernel.Move("kReplace", from, to);
  kernel.Parallelize(CountOf(node.shape) * kWorkPerCopy);
  return std::move(kernel).Repeat(move);
}

KernelText EmitScatter(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  const Access from = {node.operands[0]};
  const Access to = {id, node.operands[1]};
  IndexedKernel kernel(context, id, context.node(from.array).shape, from.array, {from, to});
  if (node.primitive != Primitive::kPlaceRows) kernel.ClearResult();
  const char* combine = node.primitive == Primitive::kScatterAdd   ? "kAdd"
                        : node.primitive == Primitive::kScatterMax ? "kRaise"
                                                                   : "kReplace";
  const std::string move = kernel.Move(combine, from, to);
  return std::move(kernel).Repeat(move);
}

KernelText EmitPropagation(const EmitContext& context, NodeId id) {
  const std::vector<NodeId>& operands = context.node(id).operands;
  const Access from = {operands[0], operands[1]};
  const Access to = {id, operands[2]};
  const bool is_weighted = operands.size() > 3;
  std::vector<Access> accesses = {from, to};
  if (is_weighted) accesses.push_back({operands[3]});
  IndexedKernel kernel(context, id, context.node(operands[1]).shape, id, accesses);
  kernel.ClearResult();
  if (!is_weighted) {
    const std::string move = kernel.Move("kAdd", from, to);
    return std::move(kernel).Repeat(move);
  }
  kernel.TakeRows(from, to);
  std::vector<std::string> parts;
  for (const Access& access : accesses) parts.push_back(kernel.Place(access));
  const std::optional<Loop> row = kernel.row();
  if (!row) {
    return std::move(kernel).Repeat(
        absl::Substitute("*($1) += *($0) * *($2);", parts[0], parts[1], parts[2]));
  }
  parts.push_back(kernel.Number(context.strides(operands[3])[row->axis]));
  parts.push_back(kernel.Number(row->extent));
  return std::move(kernel).Repeat(absl::Substitute("AddWeightedRow($0, $2, $3, $1, $4);", parts[0],
                                                   parts[1], parts[2], parts[3], parts[4]));
}

KernelText EmitGatheredDot(const EmitContext& context, NodeId id) {
  const Node& node = context.node(id);
  const Access left = {node.operands[0], node.operands[1]};
  const Access right = {node.operands[2], node.operands[3]};
  const Size& length = context.node(left.array).shape.back();
  IndexedKernel kernel(context, id, node.shape, id, {left, right, {id}});
  kernel.Parallelize(CountOf(node.shape) * length * kWorkPerCopy);
  std::string statement = absl::StrCat("*(", kernel.Place({id}), ") = DotOfRows(");
  for (const Access& factor : {left, right}) {
    absl::StrAppend(&statement, kernel.Place(factor), ", ");
    absl::StrAppend(&statement, kernel.Number(context.strides(factor.array).back()), ", ");
  }
  absl::StrAppend(&statement, kernel.Number(length), ");");
  return std::move(kernel).Repeat(statement);
}

}  // namespace sotd::compiler
