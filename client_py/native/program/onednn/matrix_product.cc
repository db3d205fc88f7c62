#include "client_py/native/program/onednn/matrix_product.h"

#include <stdexcept>

#include "client_py/native/program/onednn/primitive.h"

namespace sotd::native {
namespace {

void CheckShapes(const MatrixProduct& product) {
  const Extents& left = product.left.shape;
  const Extents& right = product.right.shape;
  const Extents& result = product.result.shape;
  const size_t rank = result.size();
  bool fits = rank >= 2 && left.size() == rank && right.size() == rank &&
              left[rank - 2] == result[rank - 2] && left[rank - 1] == right[rank - 2] &&
              right[rank - 1] == result[rank - 1];
  for (size_t axis = 0; fits && axis + 2 < rank; ++axis) {
    fits = left[axis] == result[axis] && right[axis] == result[axis];
  }
  if (!fits) throw std::runtime_error("the shapes of a matrix product do not fit");
}

}  // namespace

std::unique_ptr<Routine> MakeRoutine(const MatrixProduct& product) {
  CheckShapes(product);
  return onednn::Descriptor::For(product).Generate();
}

}  // namespace sotd::native
