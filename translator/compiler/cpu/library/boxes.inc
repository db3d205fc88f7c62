// Bilinear samples in the bins of boxes. Images and bins are dense, with their channels last.

struct BoxSizes {
  long batch, channels, height, width;
  long boxes, rows, columns;  // Of bins.
};

// The pixels on both sides of a sample along one axis, and the weight of the first.
struct Neighbours {
  long low, high;
  float weight;
  bool is_outside;
};

// `side` has the box's start and length, and the number of samples in a bin.
INLINE Neighbours NeighboursOf(const float* side, long bin, long bins, long sample, long size) {
  float at = side[0] + side[1] / bins * (bin + (sample + 0.5f) / side[2]);
  if (!(at >= -1 && at <= size)) return {0, 0, 0, true};
  at = at < 0 ? 0 : at;
  const long low = at;
  return low >= size - 1 ? Neighbours{size - 1, size - 1, 0} : Neighbours{low, low + 1, low + 1 - at};
}

// Calls `visit(bin, share, for_each_sample)`. `for_each_sample(f)` calls `f(pixels, weights)` with
// four of each, for the samples that lie in the image. Bins and pixels are offsets.
template <typename Visitor>
INLINE void ForEachBin(const float* boxes, BoxSizes sizes, Chunk chunk, Visitor visit) {
  const auto [first, last] = chunk.Of(sizes.boxes);
  for (long bin = first * sizes.rows * sizes.columns; bin < last * sizes.rows * sizes.columns; ++bin) {
    const long column = bin % sizes.columns, row = bin / sizes.columns % sizes.rows;
    const float* box = boxes + bin / sizes.columns / sizes.rows * 7;
    const auto pixel = [&](long y, long x) {
      return (((long)box[0] * sizes.height + y) * sizes.width + x) * sizes.channels;
    };
    visit(bin * sizes.channels, 1 / (box[3] * box[6]), [&](auto sample) {
      for (long i = 0; i < box[3]; ++i) {
        const Neighbours y = NeighboursOf(box + 1, row, sizes.rows, i, sizes.height);
        for (long j = 0; j < box[6] && !y.is_outside; ++j) {
          const Neighbours x = NeighboursOf(box + 4, column, sizes.columns, j, sizes.width);
          if (x.is_outside) continue;
          const long pixels[] = {pixel(y.low, x.low), pixel(y.low, x.high), pixel(y.high, x.low),
                                 pixel(y.high, x.high)};
          const float weights[] = {y.weight * x.weight, y.weight * (1 - x.weight),
                                   (1 - y.weight) * x.weight, (1 - y.weight) * (1 - x.weight)};
          sample(pixels, weights);
        }
      }
    });
  }
}

template <typename Element>
INLINE void BoxPool(const Element* image, const float* boxes, Element* bins, BoxSizes sizes,
                    Chunk chunk) {
  ForEachBin(boxes, sizes, chunk, [&](long bin, float share, auto for_each_sample) {
    Element* const to = bins + bin;
    ForEachPiece<Element>(sizes.channels,
                          [&](auto piece) { piece.Put(to, decltype(piece.From(to)){}); });
    for_each_sample([&](const long* pixels, const float* weights) {
      ForEachPiece<Element>(sizes.channels, [&](auto piece) {
        const auto term = [&](int k) { return piece.From(image + pixels[k]) * weights[k]; };
        piece.Put(to, piece.From(to) + ((term(0) + term(1)) + (term(2) + term(3))));
      });
    });
    ForEachPiece<Element>(sizes.channels, [&](auto piece) { piece.Put(to, piece.From(to) * share); });
  });
}

template <typename Element>
INLINE void BoxPoolGradient(const Element* gradient, const float* boxes, Element* image,
                            BoxSizes sizes, Chunk chunk) {
  Clear(image, sizes.batch * sizes.channels * sizes.height * sizes.width);
  ForEachBin(boxes, sizes, chunk, [&](long bin, float share, auto for_each_sample) {
    for_each_sample([&](const long* pixels, const float* weights) {
      for (int k = 0; k < 4; ++k) {
        const float weight = weights[k] * share;
        AddWeightedRow(gradient + bin, &weight, 0, image + pixels[k], sizes.channels);
      }
    });
  });
}
