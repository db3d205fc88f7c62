#include "client_py/native/program/onednn/matrix_product.h"

#include <algorithm>
#include <array>
#include <stdexcept>
#include <utility>

#include "client_py/native/program/onednn/api.h"
#include "client_py/native/program/onednn/primitive.h"

namespace sotd::native {
namespace {

// The last two axes of an array, as BLAS sees them.
struct Matrix {
  explicit Matrix(const Strided& array) : rows(array.shape.end()[-2]), columns(array.shape.back()) {
    const int64_t row_stride = array.strides.end()[-2];
    const int64_t column_stride = array.strides.back();
    // The stride of an axis of size 1 means nothing.
    if (column_stride == 1 || columns == 1) {
      leading = rows == 1 ? columns : row_stride;
    } else if (row_stride == 1 || rows == 1) {
      transposed = true;
      leading = column_stride;
    }
    if (leading < (transposed ? rows : columns)) {
      throw std::runtime_error("a matrix has neither rows nor columns that are dense and apart");
    }
  }

  Strided AsArray() const {
    return {{rows, columns}, transposed ? Extents{1, leading} : Extents{leading, 1}};
  }

  int64_t rows;
  int64_t columns;
  bool transposed = false;
  int64_t leading = -1;
};

// Takes any leading dimensions, but packs its operands on every call.
class BlasProduct final : public Routine {
 public:
  explicit BlasProduct(const MatrixProduct& product)
      : left_(product.left), right_(product.right), result_(product.result) {}

  void Run(void* const* operands, std::byte* /*workspace*/) const override {
    auto* result = static_cast<float*>(operands[2]);
    for (int64_t row = 0; left_.columns == 0 && row < result_.rows; ++row) {
      std::fill_n(result + row * result_.leading, result_.columns, 0);
    }
    if (result_.rows == 0 || result_.columns == 0 || left_.columns == 0) return;
    onednn::Check(onednn::Library().sgemm(
                      left_.transposed ? 'T' : 'N', right_.transposed ? 'T' : 'N', result_.rows,
                      result_.columns, left_.columns, 1, static_cast<const float*>(operands[0]),
                      left_.leading, static_cast<const float*>(operands[1]), right_.leading, 0,
                      result, result_.leading),
                  "multiply matrices");
  }

  size_t WorkspaceBytes() const override { return 0; }
  std::string Method() const override { return "sgemm"; }

 private:
  Matrix left_;
  Matrix right_;
  Matrix result_;
};

// Runs a product of matrices once for each index of the batch axes.
class BatchLoop final : public Routine {
 public:
  BatchLoop(const MatrixProduct& product, std::unique_ptr<Routine> single)
      : single_(std::move(single)) {
    for (size_t axis = 0; axis + 2 < product.result.shape.size(); ++axis) {
      const auto step = [&](const Strided& array) {
        return array.shape[axis] > 1 ? array.strides[axis] : 0;
      };
      axes_.push_back({product.result.shape[axis],
                       {step(product.left), step(product.right), step(product.result)}});
    }
  }

  void Run(void* const* operands, std::byte* workspace) const override {
    RunFrom(0, {operands[0], operands[1], operands[2]}, workspace);
  }

  size_t WorkspaceBytes() const override { return single_->WorkspaceBytes(); }
  std::string Method() const override { return "loop of " + single_->Method(); }

 private:
  struct Axis {
    int64_t size;
    std::array<int64_t, 3> steps;  // Of the two factors and the result.
  };

  void RunFrom(size_t axis, std::array<void*, 3> matrices, std::byte* workspace) const {
    if (axis == axes_.size()) return single_->RunOn(matrices, workspace);
    const auto& [size, steps] = axes_[axis];
    for (int64_t index = 0; index < size; ++index) {
      RunFrom(axis + 1, matrices, workspace);
      for (size_t i = 0; i < steps.size(); ++i) {
        matrices[i] = static_cast<float*>(matrices[i]) + steps[i];
      }
    }
  }

  std::unique_ptr<Routine> single_;
  std::vector<Axis> axes_;
};

void CheckShapes(const MatrixProduct& product) {
  const Extents& left = product.left.shape;
  const Extents& right = product.right.shape;
  const Extents& result = product.result.shape;
  const size_t rank = result.size();
  bool fits = rank >= 2 && left.size() == rank && right.size() == rank &&
              left[rank - 2] == result[rank - 2] && left[rank - 1] == right[rank - 2] &&
              right[rank - 1] == result[rank - 1] && !Matrix(product.result).transposed;
  for (size_t axis = 0; fits && axis + 2 < rank; ++axis) {
    fits = (left[axis] == 1 || left[axis] == result[axis]) &&
           (right[axis] == 1 || right[axis] == result[axis]);
  }
  if (!fits) throw std::runtime_error("the shapes of a matrix product do not fit");
}

// The same product, on the first matrices alone.
MatrixProduct WithoutBatch(const MatrixProduct& product) {
  return {Matrix(product.left).AsArray(), Matrix(product.right).AsArray(),
          Matrix(product.result).AsArray()};
}

std::unique_ptr<Routine> MakeSingleProduct(const MatrixProduct& product) {
  const bool empty = std::ranges::min(product.left.shape) == 0 || product.right.shape.back() == 0;
  // oneDNN 3.6 takes a single row for dense, whatever its stride, and gives a wrong result.
  const bool strided_row = product.left.shape[0] == 1 && product.left.strides[1] != 1;
  if (!empty && !strided_row) {
    const onednn::Choice choice = onednn::Choice::For(product);
    if (choice.Implementation().starts_with("brg")) return choice.Generate();
  }
  return std::make_unique<BlasProduct>(product);
}

}  // namespace

std::unique_ptr<Routine> MakeRoutine(const MatrixProduct& product) {
  CheckShapes(product);
  std::unique_ptr<Routine> single = MakeSingleProduct(WithoutBatch(product));
  if (product.result.shape.size() == 2) return single;
  return std::make_unique<BatchLoop>(product, std::move(single));
}

}  // namespace sotd::native
