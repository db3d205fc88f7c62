#include "client_py/native/program/onednn/unfolded_convolution.h"

#include <algorithm>
#include <optional>

#include "client_py/native/program/blocks.h"
#include "client_py/native/program/onednn/matrix_product.h"
#include "client_py/native/program/threads.h"

namespace sotd::native {
namespace {

// The matrix of a convolution's windows: one row for each output pixel, and one column for each
// channel and tap, in the order of OIHW weights.
class Windows {
 public:
  Windows(const Convolution& c, bool column_major)
      : images_(c.input[0]),
        channels_(c.input[1]),
        taps_(c.Taps()),
        pixels_(c.OutputPixels()),
        input_size_(c.input[0] * c.input[1] * c.input[2] * c.input[3]),
        row_stride_(column_major ? 1 : channels_ * taps_),
        column_stride_(column_major ? pixels_ : 1),
        channel_block_(column_major ? 16 : channels_),
        convolution_(c) {}

  size_t Bytes() const { return Aligned(pixels_ * channels_ * taps_ * sizeof(float)); }

  void Unfold(const float* input, float* windows) const {
    ForEachElement(
        [=](int64_t in_input, int64_t in_windows) { windows[in_windows] = input[in_input]; },
        [=](int64_t in_windows) { windows[in_windows] = 0; });
  }

  // The gradient of Unfold.
  void Fold(const float* windows, float* input) const {
    std::fill_n(input, input_size_, 0.0F);
    ForEachElement(
        [=](int64_t in_input, int64_t in_windows) { input[in_input] += windows[in_windows]; },
        [](int64_t /*in_windows*/) {});
  }

 private:
  static constexpr int64_t kPadding = -1;

  // Windows overlap, but no two images share a pixel, and no two channels a column. Blocks of
  // channels keep a column-major matrix's half-written lines in the first-level cache.
  template <typename Visit, typename VisitPadding>
  void ForEachElement(Visit visit, VisitPadding visit_padding) const {
    constexpr int64_t kElementsPerPart = 1 << 13;
    const int64_t blocks = (channels_ + channel_block_ - 1) / channel_block_;
    const int64_t turns = blocks * images_;
    const int64_t parts = std::clamp<int64_t>(pixels_ * taps_ * channels_ / kElementsPerPart, 1,
                                              std::min(turns, ThreadCount()));
    ForEachChunk(parts, [&](int64_t part) {
      for (int64_t turn = turns * part / parts; turn < turns * (part + 1) / parts; ++turn) {
        VisitBlock(turn % images_, turn / images_ * channel_block_, visit, visit_padding);
      }
    });
  }

  template <typename Visit, typename VisitPadding>
  void VisitBlock(int64_t image, int64_t first, Visit visit, VisitPadding visit_padding) const {
    const int64_t step = taps_ * column_stride_;
    const int64_t end = std::min(first + channel_block_, channels_);
    ForEachTap(image, [&](int64_t source, int64_t start) {
      if (source == kPadding) {
#pragma GCC unroll 8
        for (int64_t channel = first; channel < end; ++channel) {
          visit_padding(start + channel * step);
        }
        return;
      }
#pragma GCC unroll 8
      for (int64_t channel = first; channel < end; ++channel) {
        visit(source + channel, start + channel * step);
      }
    });
  }

  // For each pixel and tap of an image, where its channels start in the input and in the matrix.
  template <typename Visit>
  void ForEachTap(int64_t image, Visit visit) const {
    const Convolution& c = convolution_;
    const Pair size = {c.input[2], c.input[3]};
    const Pair window = {c.weights.shape[2], c.weights.shape[3]};
    int64_t pixel = image * c.output[2] * c.output[3];
    for (int64_t row = 0; row < c.output[2]; ++row) {
      for (int64_t column = 0; column < c.output[3]; ++column) {
        int64_t start = pixel++ * row_stride_;
        for (int64_t down = 0; down < window[0]; ++down) {
          const int64_t y = row * c.strides[0] - c.padding_before[0] + down * c.dilations[0];
          for (int64_t across = 0; across < window[1]; ++across, start += column_stride_) {
            const int64_t x = column * c.strides[1] - c.padding_before[1] + across * c.dilations[1];
            const bool inside = y >= 0 && y < size[0] && x >= 0 && x < size[1];
            visit(inside ? ((image * size[0] + y) * size[1] + x) * channels_ : kPadding, start);
          }
        }
      }
    }
  }

  int64_t images_;
  int64_t channels_;
  int64_t taps_;
  int64_t pixels_;
  int64_t input_size_;
  int64_t row_stride_;
  int64_t column_stride_;
  int64_t channel_block_;
  Convolution convolution_;
};

Strided Transposed(const Strided& batch) {
  return {{batch.shape[0], batch.shape[2], batch.shape[1]},
          {batch.strides[0], batch.strides[2], batch.strides[1]}};
}

// The three arrays as matrices, one for each group.
struct GroupMatrices {
  GroupMatrices(const Convolution& c, bool column_major) {
    const int64_t pixels = c.OutputPixels();
    const int64_t depth = c.weights.shape[1] * c.Taps();
    const int64_t filters = c.output[1] / c.groups;
    const auto by_pixel = [&](int64_t columns) -> Strided {
      return {{c.groups, pixels, columns},
              column_major ? Extents{columns * pixels, 1, pixels}
                           : Extents{columns, c.groups * columns, 1}};
    };
    windows = by_pixel(depth);
    output = by_pixel(filters);
    weights = {{c.groups, filters, depth}, {filters * depth, depth, 1}};
  }

  Strided windows;
  Strided weights;
  Strided output;
};

// Any pass, over row-major windows.
class Unfolded final : public Routine {
 public:
  explicit Unfolded(const Convolution& convolution) : pass_(convolution.pass) {
    if (!convolution.IsPointwise()) {
      windows_.emplace(convolution, /*column_major=*/false);
      windows_bytes_ = windows_->Bytes();
    }
    const auto [windows, weights, output] = GroupMatrices(convolution, /*column_major=*/false);
    switch (pass_) {
      case Convolution::Pass::kForward:
        product_ = MakeRoutine(MatrixProduct{windows, Transposed(weights), output});
        break;
      case Convolution::Pass::kInputGradient:
        product_ = MakeRoutine(MatrixProduct{output, weights, windows});
        break;
      case Convolution::Pass::kWeightGradient:
        product_ = MakeRoutine(MatrixProduct{Transposed(output), windows, weights});
        break;
    }
  }

  void Run(void* const* operands, std::byte* workspace) const override {
    auto* const input = static_cast<float*>(operands[0]);
    void* const weights = operands[1];
    void* const output = operands[2];
    float* const windows = windows_ ? reinterpret_cast<float*>(workspace) : input;
    std::byte* const rest = workspace + windows_bytes_;
    if (pass_ == Convolution::Pass::kInputGradient) {
      product_->RunOn({output, weights, windows}, rest);
      if (windows_) windows_->Fold(windows, input);
      return;
    }
    if (windows_) windows_->Unfold(input, windows);
    if (pass_ == Convolution::Pass::kForward) {
      product_->RunOn({windows, weights, output}, rest);
    } else {
      product_->RunOn({output, windows, weights}, rest);
    }
  }

  size_t WorkspaceBytes() const override { return windows_bytes_ + product_->WorkspaceBytes(); }
  std::string Method() const override { return "unfolded, " + product_->Method(); }

 private:
  Convolution::Pass pass_;
  std::optional<Windows> windows_;  // Those of a pointwise convolution are the input itself.
  size_t windows_bytes_ = 0;
  std::unique_ptr<Routine> product_;
};

// The forward pass with all matrices transposed. The weights are then the left operand, which
// oneDNN reads in place; on the right, it would copy them.
class UnfoldedTransposed final : public Routine {
 public:
  explicit UnfoldedTransposed(const Convolution& convolution)
      : windows_(convolution, /*column_major=*/true),
        pixels_(convolution.OutputPixels()),
        filters_(convolution.output[1]),
        own_bytes_(windows_.Bytes() + Aligned(pixels_ * filters_ * sizeof(float))) {
    const auto [windows, weights, output] = GroupMatrices(convolution, /*column_major=*/true);
    product_ = MakeRoutine(MatrixProduct{weights, Transposed(windows), Transposed(output)});
  }

  void Run(void* const* operands, std::byte* workspace) const override {
    auto* const windows = reinterpret_cast<float*>(workspace);
    auto* const result = reinterpret_cast<float*>(workspace + windows_.Bytes());
    windows_.Unfold(static_cast<const float*>(operands[0]), windows);
    product_->RunOn({operands[1], windows, result}, workspace + own_bytes_);
    auto* output = static_cast<float*>(operands[2]);
    for (int64_t pixel = 0; pixel < pixels_; ++pixel) {
      for (int64_t filter = 0; filter < filters_; ++filter)
        *output++ = result[filter * pixels_ + pixel];
    }
  }

  size_t WorkspaceBytes() const override { return own_bytes_ + product_->WorkspaceBytes(); }
  std::string Method() const override { return "unfolded by columns, " + product_->Method(); }

 private:
  Windows windows_;
  int64_t pixels_;
  int64_t filters_;
  size_t own_bytes_;
  std::unique_ptr<Routine> product_;
};

}  // namespace

std::unique_ptr<Routine> MakeUnfolded(const Convolution& convolution) {
  // With more pixels, the copy of the weights is spread over enough work.
  constexpr int64_t kFewPixels = 32;
  if (convolution.pass == Convolution::Pass::kForward && !convolution.IsPointwise() &&
      convolution.OutputPixels() <= kFewPixels) {
    return std::make_unique<UnfoldedTransposed>(convolution);
  }
  return std::make_unique<Unfolded>(convolution);
}

}  // namespace sotd::native
