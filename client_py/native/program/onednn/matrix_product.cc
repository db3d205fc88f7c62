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

// A single row or column is the same in either order, but oneDNN 3.6 gives wrong results for some
// that are described as transposed.
Strided Unambiguous(Strided array) {
  const int64_t rows = array.shape.end()[-2];
  const int64_t columns = array.shape.back();
  if (rows == 1 || columns == 1) {
    array.strides.end()[-2] = columns;
    array.strides.back() = 1;
  }
  return array;
}

}  // namespace

std::unique_ptr<Executable> MakeExecutable(const MatrixProduct& product) {
  CheckShapes(product);
  return onednn::Descriptor::For(MatrixProduct{Unambiguous(product.left),
                                               Unambiguous(product.right),
                                               Unambiguous(product.result), product.rounds})
      .Generate();
}

}  // namespace sotd::native
