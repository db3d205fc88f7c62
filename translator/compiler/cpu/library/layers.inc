// What a kernel needs to call the routines that only floats have. Those are in routines/.

struct Bfloat16Arithmetic;
extern const Rounding kToBfloat16;
template <>
inline constexpr const Rounding* kRoundingOf<Bfloat16Arithmetic> = &kToBfloat16;

struct ConvolutionSizes {
  WindowSizes window;  // With any dilation. Its channels are the image's.
  long filters;
  // Of the weights, or all 0 for packed ones. Taps are dense, and -1 takes them from the last back.
  long filter_stride, channel_stride, tap_stride;
};

void Convolve(const float* image, const float* weights, float* result,
              const ConvolutionSizes& sizes, const Microkernels& microkernels,
              const Epilogue& epilogue, float* workspace);
template <long kTaps>
void ConvolveByWinograd(const float* image, const float* weights, float* result,
                        const ConvolutionSizes& sizes, const Microkernels& microkernels,
                        const Epilogue& epilogue, float* workspace, bool is_transformed);
template <long kTaps>
void WinogradWeightGradient(const float* image, const float* gradient, float* weights,
                            const ConvolutionSizes& sizes, const Microkernels& microkernels,
                            float* workspace);
void DepthwiseByPixels(const float* image, const float* weights, float* result,
                       const WindowSizes& sizes, long direction, const Epilogue& epilogue);
void PackFilters(const float* from, float* to, long count, long channels, long taps, long width,
                 const Rounding* rounding, float* workspace);
void TransformAhead(float* packed, long filters, long channels, long width);
void PutChannelsLast(const float* from, float* to, long filters, long channels, long taps);

void UnfoldByRows(const float* image, float* matrix, const WindowSizes& sizes);
void UnfoldByColumns(const float* image, float* matrix, const WindowSizes& sizes);
void FoldByRows(const float* matrix, float* image, const WindowSizes& sizes);
void FoldByTaps(const float* matrix, float* image, const WindowSizes& sizes);

struct Lstm;
struct Gru;
template <bool kIsTanh>
struct PlainCell;

struct RecurrenceSizes {
  long steps, sequences, width;
};

template <typename Cell>
void Recur(const float* inputs, const float* first_states, const float* bias, const float* weights,
           const float* is_live, float* records, RecurrenceSizes sizes,
           const Microkernels& microkernels, float* workspace, Chunk chunk);
template <typename Cell>
void RecurBackward(const float* gradients, const float* records, const float* first_states,
                   const float* hidden, const float* weights, const float* is_live, float* slopes,
                   RecurrenceSizes sizes, const Microkernels& microkernels, float* workspace,
                   Chunk chunk);
void Trellis(const float* scores, const float* skips, float* paths, long sequences, long steps,
             long states);
