// What updates, clipping and regularizers do with a sparse gradient.

#include "translator/ops/optimizers/sparse.h"

#include <algorithm>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// No trial can vouch for a sparse call, so these rules take only what needs none.
bool IsPlainSparse(Context& call, const Tensor& x) {
  return x.is_sparse() && x.rank() == 2 && (kFloats & Only(x.dtype)) != 0 && !call.IsEmpty(x.shape);
}

bool RecordsNoGradient(Context& call, const std::vector<Tensor>& operands) {
  return !call.op().grad_enabled || std::ranges::all_of(operands, &Tensor::stop_gradient);
}

}  // namespace

bool IsSparseGradientFor(Context& call, const Tensor& gradient, const Tensor& table) {
  return IsPlainSparse(call, gradient) && !table.is_sparse() && !call.has("master") &&
         call.Equal(table.shape, {gradient.height.value_or(0), gradient.shape[1]}) &&
         call.Less(1, table.shape[0]);
}

Term RowNumbers(const Site& site) {
  return AlongAxis(CheckedIndices(site.rows.value_or(Term{}), site[0].shape()[0], false), 2, 0);
}

Term TotalsOfRows(const Site& site, Term values) {
  const Term first = FirstEqual(RowNumbers(site));
  return Gather(ScatterAdd(values, first, 0, values.shape()[0]), first, 0);
}

Term Densified(const Site& site, Term values) {
  return ScatterAdd(values, RowNumbers(site), 0, site[0].shape()[0]);
}

Outcome SparseProductRule(Context& call) {
  const Tensor x = call.tensor("x");
  const Tensor y = call.tensor("y");
  if (!IsPlainSparse(call, x) || y.is_sparse() || y.dtype != x.dtype || y.rank() > 1 ||
      !call.Equal(ElementCount(y.shape), 1) || !RecordsNoGradient(call, {x, y}) ||
      call.under_amp()) {
    return NotSupported("this product of a sparse tensor");
  }
  TensorMeta product = static_cast<const TensorMeta&>(x);
  product.stop_gradient = true;
  return call.Define(std::move(product), {});
}

// Of a gradient and its regularizer's term. The sum of two sparse tensors has merged rows.
Outcome SparseSumRule(Context& call) {
  const std::vector<Tensor> terms = call.tensors("x");
  if (terms.size() != 2 || !IsSparseGradientFor(call, terms[0], terms[1]) ||
      terms[0].dtype != terms[1].dtype || !RecordsNoGradient(call, terms) || call.under_amp()) {
    return NotSupported("this sum of a sparse tensor");
  }
  return call.New(terms[1].dtype, terms[1].shape);
}

Outcome SparseValuesRule(Context& call) {
  const Tensor x = call.tensor("x");
  if (!IsPlainSparse(call, x)) return NotSupported("the values of such a sparse tensor");
  return call.View(x, x.shape, x.strides);
}

}  // namespace sotd::ops
