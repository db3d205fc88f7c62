#include "translator/compiler/cpu/emit/loops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/emit/accesses.h"
#include "translator/compiler/cpu/emit/lanes.h"
#include "translator/compiler/cpu/emit/pointwise.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// Columns are summed in registers over a block of rows, which also limits rounding error. Long rows
// come few to a block, since each is a stream for the prefetcher.
int64_t RowsPerBlock(int64_t row_length) {
  return std::clamp<int64_t>(kColumnBlock / row_length, 2, 32);
}

// A sum of more terms than this takes them in runs; see library/sums.inc.
constexpr int64_t kRun = 64;

Size TurnsOf(const Size& extent, int64_t cluster) { return (extent + cluster - 1) / cluster; }

bool IsLongSum(const Node& reduction, const Size& terms) {
  return reduction.primitive == Primitive::kSum && sir::IsFloat(reduction.dtype) &&
         (!terms.is_constant() || terms.hint() > kRun);
}

// Two partial results of a reduction as one.
std::string Combined(Primitive reduction, const std::array<std::string, 2>& parts) {
  return absl::Substitute(reduction == Primitive::kSum ? "$0 + $1" : "Max($0, $1)", parts[0],
                          parts[1]);
}

std::string IdentityOf(const Node& reduction) {
  const bool sums = reduction.primitive == Primitive::kSum;
  if (sir::IsInteger(reduction.dtype)) return sums ? "SplatLong(0)" : "SplatLong(kLeastLong)";
  return sums ? "Splat(0)" : "Splat(-kInfinity)";
}

class LoopEmitter {
 public:
  LoopEmitter(const EmitContext& context, const Cluster& cluster, KernelText& text)
      : context_(context),
        cluster_(cluster),
        precision_(context.PrecisionOf(cluster)),
        lanes_(LanesOf(context.target, precision_)),
        sweeps_(SweepsOf(context.layout.graph, cluster)),
        text_(text),
        accesses_(context, cluster, loops_, text) {}

  void EmitKernel() {
    ChooseLoops();
    if (cluster_.reduces_columns()) {
      EmitColumns();
    } else if (const size_t k = LoopOfLanes(context_, cluster_, loops_); k + 1 < loops_.size()) {
      EmitShortRows(k);
    } else {
      EmitRows();
    }
  }

  // A function of some rows and columns.
  void EmitEpilogue(const Epilogue& epilogue) {
    const Shape strides = DenseStrides(cluster_.domain, cluster_.order);
    const Size columns =
        epilogue.row_axis < 0 ? CountOf(cluster_.domain) : strides[epilogue.row_axis];
    loops_ = {{.axis = epilogue.row_axis}, {columns, epilogue.column_axis}};
    const char* const of_rows = "for (long i0 = rows.begin; i0 < rows.end; ++i0)";
    // With the rows inside, what is the same for all of them is loaded once. But other arrays then
    // come in an order that no prefetcher follows, and if the rows lie whole pages apart, each load
    // waits for the store before it.
    std::vector<NodeId> shared;
    size_t others = 0;
    for (const NodeId array : ArraysOfNest(context_.layout.graph, cluster_)) {
      if (epilogue.row_axis >= 0 && context_.strides(array)[epilogue.row_axis] != 0) {
        ++others;
      } else if (!IsStored(array)) {
        shared.push_back(array);
      }
    }
    const bool has_rows_inside =
        others <= 2 && !Divides(kCacheWayBytes / 2, BytesOf({columns}, precision_));
    text_.Open("const auto epilogue = [=](Range rows, Range columns)");
    if (!has_rows_inside) text_.Open(of_rows);
    text_.Open("for (long i1 = columns.begin; i1 < columns.end; i1 += kLanes)");
    text_.Line(Divides(lanes_, columns) ? "constexpr long count = kLanes;"
                                        : "const long count = columns.end - i1;");
    if (has_rows_inside) {
      for (const NodeId array : shared) Value(array);
      if (std::ranges::all_of(cluster_.members,
                              [&](NodeId id) { return IsCheap(node(id).primitive); }))
        text_.Line("#pragma GCC unroll 2");
      text_.Open(of_rows);
    }
    EmitBody(0, {});
    text_.Close(3);
    text_.Line(";");
  }

 private:
  const Node& node(NodeId id) const { return context_.node(id); }
  bool IsStored(NodeId id) const { return std::ranges::binary_search(cluster_.stored, id); }
  bool IsRowValue(NodeId id) const { return node(id).shape != cluster_.domain; }

  // A nest that reduces rows puts the reduced axes innermost. One that reduces columns keeps the
  // order of memory.
  void ChooseLoops() {
    std::vector<Shape> strides;
    for (Walk& walk : WalksOf(context_, cluster_)) strides.push_back(std::move(walk.strides));
    // These strides keep a reduced axis and a kept one from merging into one loop.
    strides.push_back(DenseStrides(Collapsed(cluster_.domain, cluster_.axes), cluster_.order));
    Dims order = cluster_.order;
    if (!cluster_.reduces_columns()) {
      std::ranges::stable_partition(order,
                                    [&](int64_t axis) { return !Contains(cluster_.axes, axis); });
    }
    loops_ = MergeLoops(cluster_.domain, order, strides);
    if (loops_.empty()) loops_.emplace_back();
    std::vector<Loop*> independent;
    for (Loop& loop : loops_) {
      if (!IsReduced(loop)) independent.push_back(&loop);
    }
    ParallelizeLoops(independent, CountOf(cluster_.domain) * std::ssize(cluster_.members), text_);
  }

  bool IsReduced(const Loop& loop) const { return Contains(cluster_.axes, loop.axis); }

  // Opens the loops from `first` on, the last of them by vectors.
  void OpenInnerLoops(size_t first) {
    const size_t last = loops_.size() - 1;
    OpenLoops(loops_, first, last, text_);
    OpenByVectors(last);
  }

  void OpenByVectors(size_t k) {
    OpenLoop(loops_[k], k, "kLanes", text_);
    const Size& extent = loops_[k].extent;
    // AVX-512 needs no such help, since its masks are fast.
    const bool knows_tail = k > 0 && extent.is_constant() && extent.hint() <= kRowWorthItsTail &&
                            context_.target.vector_bytes < kWidestVectorBytes;
    if (Divides(lanes_, extent)) {
      text_.Line("constexpr long count = kLanes;");
    } else if (knows_tail) {
      text_.Line(absl::Substitute("const Count<$2> count = {i$0 + kLanes <= $1};", k,
                                  extent.hint() < lanes_ ? "0" : text_.Number(extent),
                                  extent.hint() % lanes_));
    } else {
      text_.Line(absl::Substitute("const long count = $1 - i$0;", k, text_.Number(extent)));
    }
  }

  std::string Splat(const Node& constant) {
    const Scalar& scalar = constant.as<Scalar>();
    if (sir::IsInteger(constant.dtype)) {
      return absl::StrCat("SplatLong(", text_.Number(scalar.integer), ")");
    }
    if (const std::optional<double> value = scalar.value()) {
      const auto single = static_cast<float>(*value);
      const int64_t bits =
          precision_ == DType::kFloat32
              ? std::bit_cast<uint32_t>(single)
              : std::bit_cast<int64_t>(constant.dtype == DType::kFloat32 ? single : *value);
      return absl::StrCat("SplatBits(", text_.Bits(bits), ")");
    }
    const std::string number =
        scalar.kind == Scalar::Kind::kInteger
            ? text_.Number(scalar.integer)
            : absl::StrCat("RealOf(", text_.BitsOfRealInput(scalar.bits), ")");
    return Rounded(constant, absl::StrCat("Splat(", number, ")"));
  }

  // See library/doubles.inc.
  std::string Rounded(const Node& node, const std::string& value) const {
    const bool is_exact = IsChoice(node.primitive) || node.primitive == Primitive::kCopy;
    return node.dtype == DType::kFloat32 && precision_ == DType::kFloat64 && !is_exact
               ? absl::StrCat("AsFloat(", value, ")")
               : value;
  }

  std::string Load(NodeId id) {
    const Node& owner = node(context_.layout.placements[id].owner);
    if (owner.primitive == Primitive::kConstant) return Splat(owner);
    return accesses_.Load(id);
  }

  std::string Declare(const std::string& value) {
    std::string name = absl::StrCat("v", variable_count_++);
    text_.Line(absl::StrCat("auto ", name, " = ", value, ";"));
    return name;
  }

  std::string Computed(const Node& member) {
    if (member.primitive == Primitive::kGather) return accesses_.LookUp(member);
    std::vector<std::string> operands;
    operands.reserve(member.operands.size());
    for (const NodeId operand : member.operands) operands.push_back(Value(operand));
    return Rounded(member, ExpressionOf(member, operands));
  }

  // The variable that holds the node, which is computed or loaded here if there is none in scope.
  std::string Value(NodeId operand) {
    const NodeId member = MemberBehind(context_.layout.graph, cluster_, operand);
    const NodeId id = member < 0 ? operand : member;
    if (const auto known = variables_.find(id); known != variables_.end()) return known->second;
    if (member < 0 || in_memory_.contains(id)) return variables_[id] = Declare(Load(id));
    std::string name = Declare(Computed(node(id)));
    variables_[id] = name;
    if (IsStored(id)) {
      accesses_.Store(id, name);
      in_memory_.insert(id);
    }
    return name;
  }

  // By node, a variable for each reduction that ends after this sweep.
  std::map<NodeId, std::string> DeclareTotals(int sweep) {
    std::map<NodeId, std::string> totals;
    for (size_t i = 0; i < sweeps_.size(); ++i) {
      const NodeId id = cluster_.members[i];
      if (IsReduction(node(id).primitive) && sweeps_[i] == sweep + 1) {
        totals[id] = Declare(IdentityOf(node(id)));
      }
    }
    return totals;
  }

  // The values of the whole domain that this sweep must store.
  std::vector<NodeId> ResultsOf(int sweep) const {
    std::vector<NodeId> results;
    for (size_t i = 0; i < sweeps_.size(); ++i) {
      const NodeId id = cluster_.members[i];
      if (sweeps_[i] == sweep && IsStored(id) && !IsRowValue(id)) results.push_back(id);
    }
    return results;
  }

  void EmitBody(int sweep, const std::map<NodeId, std::string>& totals) {
    const std::map<NodeId, std::string> outer_variables = variables_;
    // All that is read of an input is read before the first store to one.
    for (const NodeId id : ResultsOf(sweep))
      Value(context_.layout.OverwritesInput(id) ? node(id).operands[0] : id);
    for (const NodeId id : ResultsOf(sweep)) Value(id);
    for (const auto& [id, total] : totals) {
      std::string term = Value(node(id).operands[0]);
      if (!cluster_.reduces_columns() && !accesses_.takes_rows_by_lanes()) {
        term = absl::Substitute("FirstLanes($0, count, $1)", term, IdentityOf(node(id)));
      }
      text_.Line(absl::StrCat(total, " = ", Combined(node(id).primitive, {total, term}), ";"));
    }
    variables_ = outer_variables;
  }

  // One sweep, in the loops from `first` on.
  void EmitRow(size_t first, int sweep, const std::map<NodeId, std::string>& totals) {
    Size terms = TurnsOf(loops_.back().extent, lanes_);
    for (size_t k = first; k + 1 < loops_.size(); ++k) terms = terms * loops_[k].extent;
    std::map<std::string, std::string> earlier;  // By the recent total.
    for (const auto& [id, total] : totals) {
      if (IsLongSum(node(id), terms)) earlier[total] = Declare(IdentityOf(node(id)));
    }
    const std::string turn = earlier.empty() ? "" : Declare("0L");
    OpenInnerLoops(first);
    EmitBody(sweep, totals);
    if (!earlier.empty()) {
      text_.Open(absl::Substitute("if (__builtin_expect(++$0 % $1 == 0, false))", turn, kRun));
      for (const auto& [recent, before] : earlier) {
        text_.Line(absl::Substitute("Carry($0, $1);", recent, before));
      }
      text_.Close();
    }
    text_.Close(loops_.size() - first);
    for (const auto& [recent, before] : earlier) {
      text_.Line(absl::Substitute("$0 += $1;", recent, before));
    }
  }

  void EmitRowValues(int sweep) {
    for (size_t i = 0; i < sweeps_.size(); ++i) {
      if (sweeps_[i] == sweep && IsRowValue(cluster_.members[i])) Value(cluster_.members[i]);
    }
  }

  // Each lane takes a turn of that loop.
  void EmitShortRows(size_t across) {
    const size_t outer = across + 1;
    accesses_.TakeRowsByLanes(across);
    OpenLoops(loops_, 0, across, text_);
    OpenByVectors(across);
    for (int sweep = 0; sweep <= std::ranges::max(sweeps_); ++sweep) {
      EmitRowValues(sweep);
      const std::map<NodeId, std::string> totals = DeclareTotals(sweep);
      if (totals.empty() && ResultsOf(sweep).empty()) continue;
      OpenLoops(loops_, outer, loops_.size(), text_);
      EmitBody(sweep, totals);
      text_.Close(loops_.size() - outer);
      for (const auto& [id, total] : totals) {
        variables_[id] = Declare(Rounded(node(id), total));
        if (IsStored(id)) accesses_.Store(id, variables_[id]);
      }
    }
    text_.Close(outer);
  }

  void EmitRows() {
    const size_t outer = std::min<size_t>(
        std::ranges::count_if(loops_, [&](const Loop& loop) { return !IsReduced(loop); }),
        loops_.size() - 1);
    OpenLoops(loops_, 0, outer, text_);
    for (int sweep = 0; sweep <= std::ranges::max(sweeps_); ++sweep) {
      EmitRowValues(sweep);
      const std::map<NodeId, std::string> totals = DeclareTotals(sweep);
      if (totals.empty() && ResultsOf(sweep).empty()) continue;
      EmitRow(outer, sweep, totals);
      for (const auto& [id, total] : totals) {
        const char* fold = node(id).primitive == Primitive::kSum ? "SumOfLanes(" : "MaxOfLanes(";
        variables_[id] = Declare(Rounded(node(id), absl::StrCat(fold, total, ")")));
        if (IsStored(id)) accesses_.Store(id, variables_[id]);
      }
    }
    text_.Close(outer);
  }

  // Sets the totals of this chunk's columns, which no other chunk touches, to their identity.
  void ClearColumns() {
    size_t opened = 0;
    for (size_t k = 0; k < loops_.size(); ++k) {
      if (IsReduced(loops_[k])) continue;
      if (k + 1 < loops_.size()) {
        OpenLoops(loops_, k, k + 1, text_);
      } else {
        OpenInnerLoops(k);
      }
      ++opened;
    }
    for (const NodeId id : cluster_.stored) {
      if (IsRowValue(id)) accesses_.Store(id, IdentityOf(node(id)));
    }
    text_.Close(opened);
  }

  // The number of the current turn among those of some loops, and how many there are.
  struct Turns {
    std::string current = "0";
    Size count = 1;
  };

  // Of the loops over blocks of rows, or of those over vectors of columns.
  Turns TurnsOver(bool rows, size_t blocked, int64_t block_rows) {
    Turns turns;
    for (size_t k = 0; k < loops_.size(); ++k) {
      if (IsReduced(loops_[k]) != rows) continue;
      const int64_t cluster = k == blocked ? block_rows : k + 1 < loops_.size() ? 1 : lanes_;
      const Size count = TurnsOf(loops_[k].extent, cluster);
      // A size in the text would keep kernels that differ only in it from being one function.
      const std::string turn = k == blocked ? "turn" : absl::Substitute("i$0 / $1ul", k, cluster);
      turns = {absl::Substitute("($0) * $1 + $2", turns.current, text_.Number(count), turn),
               turns.count * count};
    }
    return turns;
  }

  // Emits what follows each block of rows in a long sum: after every kRun blocks, the totals move
  // to a workspace, so that the rounding error does not grow. See library/sums.inc.
  void CarryColumns(std::map<NodeId, std::string> totals, size_t blocked, int64_t block_rows) {
    const Turns blocks = TurnsOver(/*rows=*/true, blocked, block_rows);
    const Turns columns = TurnsOver(/*rows=*/false, blocked, block_rows);
    std::erase_if(totals,
                  [&](const auto& sum) { return !IsLongSum(node(sum.first), blocks.count); });
    if (totals.empty()) return;
    const std::string done = Declare(blocks.current + " + 1");
    const std::string is_last = Declare(absl::StrCat(done, " == ", text_.Number(blocks.count)));
    text_.Open(absl::Substitute("if ($0 % $1 == 0 || $2)", done, kRun, is_last));
    OpenInnerLoops(blocked + 1);
    for (const auto& [id, total] : totals) {
      const Size bytes = BytesOf({columns.count, lanes_}, precision_);
      const std::string earlier = text_.Workspace(bytes, CppTypeOf(precision_));
      accesses_.Store(
          id, Declare(absl::Substitute("Carried($0, $1 + ($2) * kLanes, $3 <= $4, $5)", Load(id),
                                       earlier, columns.current, done, kRun, is_last)));
    }
    text_.Close(loops_.size() - blocked);
  }

  void EmitColumns() {
    ClearColumns();
    size_t blocked = loops_.size() - 1;
    while (!IsReduced(loops_[blocked])) --blocked;
    OpenLoops(loops_, 0, blocked, text_);
    const std::string rows = text_.Number(loops_[blocked].extent);
    const int64_t block_size = RowsPerBlock(Typical(loops_.back().extent));
    const std::string block_rows = text_.Number(block_size);
    text_.Open(absl::Substitute("for (long block = 0, turn = 0; block < $0; block += $1, ++turn)",
                                rows, block_rows));
    OpenInnerLoops(blocked + 1);
    const std::map<NodeId, std::string> totals = DeclareTotals(0);
    text_.Open(absl::Substitute("for (long i$0 = block; i$0 < Least(block + $1, $2); ++i$0)",
                                blocked, block_rows, rows));
    EmitBody(0, totals);
    text_.Close();
    for (const auto& [id, total] : totals) {
      accesses_.Store(id, Declare(Combined(node(id).primitive, {Load(id), total})));
    }
    text_.Close(loops_.size() - blocked - 1);
    CarryColumns(totals, blocked, block_size);
    text_.Close(blocked + 1);
  }

  const EmitContext& context_;
  const Cluster& cluster_;
  const DType precision_;
  const int64_t lanes_;
  const std::vector<int> sweeps_;
  std::vector<Loop> loops_;
  KernelText& text_;
  Accesses accesses_;
  std::map<NodeId, std::string> variables_;  // Those in scope.
  std::set<NodeId> in_memory_;               // The members that were stored so far.
  int variable_count_ = 0;
};

}  // namespace

KernelText EmitLoops(const EmitContext& context, const Cluster& cluster) {
  KernelText text(context.expressions);
  LoopEmitter(context, cluster, text).EmitKernel();
  return text;
}

std::string EmitEpilogue(const EmitContext& context, const Cluster* nest, KernelText& text) {
  if (nest == nullptr || !nest->epilogue) return "{}";
  LoopEmitter(context, *nest, text).EmitEpilogue(*nest->epilogue);
  return "Epilogue(epilogue)";
}

}  // namespace sotd::compiler
