// Einstein sums of one or two tensors.

#include <algorithm>
#include <map>
#include <string>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "translator/ops/family.h"
#include "translator/ops/products/matmul.h"

namespace sotd::ops {
namespace {

// A term with a letter for each axis.
struct Lettered {
  Term term;
  std::string letters;

  bool Has(char letter) const { return letters.find(letter) != std::string::npos; }

  // With the axes in this order, and summed over the others.
  Term Arranged(const std::string& wanted) const {
    Dims order;
    for (const char letter : wanted) order.push_back(static_cast<int64_t>(letters.find(letter)));
    const Shape shape = Permuted(term.shape(), order);
    Dims summed = AxesBetween(0, term.rank());
    std::erase_if(summed, [&](int64_t axis) { return Contains(order, axis); });
    order.insert(order.end(), summed.begin(), summed.end());
    return Reshape(Transpose(Sum(term, summed), order), shape);
  }
};

}  // namespace

// Paddle's Python has spelled out any ellipsis, and the result's letters.
Outcome EinsumRule(Context& call) {
  const std::string equation(call.text("equation"));
  const std::vector<std::string> sides = absl::StrSplit(equation, "->");
  const std::vector<std::string> words = absl::StrSplit(sides[0], ',');
  const std::vector<Tensor> operands = call.tensors("x");
  if (sides.size() != 2 || words.size() != operands.size() || words.size() > 2) {
    return NotSupported("such an equation");
  }
  if (sides[0] == sides[1]) return NotSupported("an equation that gives a view");
  std::map<char, Shape> sizes;
  for (size_t i = 0; i < words.size(); ++i) {
    RETURN_IF_ERROR(SameDType(call, operands[i], operands[0]));
    if (std::ssize(words[i]) != operands[i].rank()) return NotSupported("such an equation");
    for (int axis = 0; axis < operands[i].rank(); ++axis) {
      const char letter = words[i][axis];
      if (!absl::ascii_isalpha(letter) || std::ranges::count(words[i], letter) > 1) {
        return NotSupported("such an equation");
      }
      const Size& size = operands[i].shape[axis];
      // What backward reads depends on whether an axis is broadcast, so that must be settled.
      if (!sizes[letter].empty() && (size == 1 || sizes[letter][0] == 1))
        call.Equal(size, sizes[letter][0]);
      ASSIGN_OR_RETURN(sizes[letter], CommonShape(call, sizes[letter], {size}));
    }
  }
  Shape shape;
  for (const char letter : sides[1]) {
    const auto size = sizes.extract(letter);
    if (size.empty()) return NotSupported("such an equation");
    shape.push_back(size.mapped()[0]);
  }
  call.Describe({"x"}, forms::Einsum{.equation = equation});
  const Argument caches = Argument::List(std::vector(operands.size(), Workspace()));
  return Argument::Tuple({call.New(operands[0].dtype, std::move(shape)), caches, caches});
}

Lowered LowerEinsum(Site& site, const forms::Einsum& form) {
  const std::vector<std::string> sides = absl::StrSplit(form.equation, "->");
  const std::vector<std::string> words = absl::StrSplit(sides[0], ',');
  const Lettered a = {site[0], words[0]};
  if (words.size() == 1) return a.Arranged(sides[1]);
  const Lettered b = {site[1], words[1]};
  std::string batch, rows, columns, depth;
  for (const char letter : sides[1]) {
    (!b.Has(letter) ? rows : a.Has(letter) ? batch : columns) += letter;
  }
  for (const char letter : a.letters) {
    if (b.Has(letter) && batch.find(letter) == std::string::npos) depth += letter;
  }
  const Term left = a.Arranged(batch + rows + depth);
  const Term right = b.Arranged(batch + depth + columns);
  const auto part = [](Term x, size_t first, size_t count) {
    const auto begin = x.shape().begin() + static_cast<ptrdiff_t>(first);
    return Shape(begin, begin + static_cast<ptrdiff_t>(count));
  };
  const Shape inner = part(right, batch.size(), depth.size());
  if (inner != part(left, batch.size() + rows.size(), depth.size()))
    return Refuse("it sums over an axis that broadcasts");
  const auto as_matrices = [&](Term x, const Size& height, const Size& width) {
    Shape shape = part(x, 0, batch.size());
    shape.insert(shape.end(), {height, width});
    return Reshape(x, shape);
  };
  const Lettered result = {site.builder.Constant(0, site.ResultShape()), sides[1]};
  const Term unordered = result.Arranged(batch + rows + columns);
  const Term product = BatchedProduct(
      as_matrices(left, CountOf(part(left, batch.size(), rows.size())), CountOf(inner)),
      as_matrices(right, CountOf(inner),
                  CountOf(part(right, batch.size() + depth.size(), columns.size()))));
  return Lettered{Reshape(product, unordered.shape()), batch + rows + columns}.Arranged(sides[1]);
}

// Paddle keeps each factor as a stack of matrices: a view if its axes are in that order already and
// none must be broadcast, and otherwise a copy.
Saves SavesOfEinsum(const sir::Op& op) {
  const std::vector<std::string> words =
      absl::StrSplit(op.form.as<forms::Einsum>().equation, absl::ByAnyChar(",->"));
  if (op.form.operands.size() == 1) return {};
  const auto has = [](const std::string& word, char letter) {
    return word.find(letter) != std::string::npos;
  };
  std::string batch, rows, depth, columns;
  for (const char letter : words[0]) {
    const bool stays = has(words.back(), letter);
    if (has(words[1], letter)) {
      (stays ? batch : depth) += letter;
    } else if (stays) {
      rows += letter;
    }
  }
  for (const char letter : words[1]) {
    if (!has(words[0], letter) && has(words.back(), letter)) columns += letter;
  }
  const auto meta = [&](size_t side) { return op.form.operands[side].meta.value_or(TensorMeta{}); };
  const auto is_broadcast = [&](size_t side) {
    return std::ranges::any_of(batch + depth, [&](char letter) {
      return meta(side).shape[words[side].find(letter)] == 1 &&
             meta(1 - side).shape[words[1 - side].find(letter)] != 1;
    });
  };
  Saves saves;
  for (const size_t side : KeepsFactors(op).operands) {
    const bool is_view =
        words[side] == (side == 0 ? batch + rows + depth : batch + depth + columns) &&
        meta(side).IsSurelyContiguous() && !is_broadcast(side);
    (is_view ? saves.operands : saves.copied).insert(side);
  }
  return saves;
}

}  // namespace sotd::ops
