// Matrix products.

#include <algorithm>
#include <string>

#include "absl/strings/str_split.h"
#include "translator/compiler/lowering/ops/families.h"

namespace sotd::compiler {
namespace {

// As rows, one for each index of the leading axes.
Term AsMatrix(Term x) {
  return Reshape(x, {CountOf(x.shape()) / x.shape().back(), x.shape().back()});
}

// Both have two axes or more, and their batch axes broadcast.
Term BatchedProduct(Term left, Term right) {
  if (right.rank() == 2) return MatMul(AsMatrix(left), right);
  const Shape batch = BroadcastShapes({left.shape().begin(), left.shape().end() - 2},
                                      {right.shape().begin(), right.shape().end() - 2});
  const auto stretched = [&](Term x) {
    Shape shape = batch;
    shape.insert(shape.end(), x.shape().end() - 2, x.shape().end());
    return Broadcast(x, shape);
  };
  return MatMul(stretched(left), stretched(right));
}

Results MatMulOp(Site& site) {
  Term left = site[0];
  Term right = site[1];
  if (left.rank() == 1) {
    left = AsMatrix(left);
  } else if (site.Flag("transpose_x")) {
    left = SwapLastAxes(left);
  }
  if (right.rank() == 1 || site.Flag("transpose_y")) {
    right = SwapLastAxes(right.rank() == 1 ? AsMatrix(right) : right);
  }
  return {Reshape(BatchedProduct(left, right), site.ResultShape())};
}

Results Linear(Site& site) {
  if (site[1].rank() != 2) return {};
  Shape shape = site[0].shape();  // The bias may broadcast the result to a larger one.
  shape.back() = site[1].shape().back();
  const Term y = Reshape(BatchedProduct(site[0], site[1]), shape);
  return {site.operands.size() > 2 && site.operands[2] ? y + site[2] : y};
}

Results AddProduct(Site& site) {
  if (site.Real("alpha") == 0 || site.Real("beta") == 0) return {};  // BLAS then ignores even NaN.
  const Term product = Reshape(BatchedProduct(site[1], site[2]), site.ResultShape());
  return {product * site.Real("alpha") + site[0] * site.Real("beta")};
}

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

Results Einsum(Site& site) {
  const std::vector<std::string> sides = absl::StrSplit(site.Name("equation"), "->");
  const std::vector<std::string> words = absl::StrSplit(sides[0], ',');
  const Lettered a = {site[0], words[0]};
  if (words.size() == 1) return {a.Arranged(sides[1])};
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
  if (inner != part(left, batch.size() + rows.size(), depth.size())) return {};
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
  return {Lettered{Reshape(product, unordered.shape()), batch + rows + columns}.Arranged(sides[1])};
}

}  // namespace

Lowerings ProductLowerings() {
  return {
      {"matmul", MatMulOp},
      {"linear", Linear},
      {"addmm", AddProduct},
      {"einsum", Einsum},
  };
}

}  // namespace sotd::compiler
