#pragma once

// Takes a depthwise convolution through the cache together with the convolution or product that
// makes its image, and the product that reads its result. One kernel then does a *band* of lines at
// a time in each of these *stages*, and keeps only the lines that a window still needs. Unlike the
// tiles of tiling.h, bands overlap. The pass runs after the epilogues are attached.
//
//   e = x @ up; d = depthwise e; y = d @ down    holds some lines of e and of d, and all of y

#include <cstdint>
#include <optional>
#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

struct BandLoop {
  struct Stage {
    Cluster producer;
    std::optional<Cluster> epilogue;
    // How it slides down the images. A product has a window of one line.
    int64_t image_lines = 0;
    int64_t result_lines = 0;
    int64_t window = 1;
    int64_t stride = 1;
    int64_t padding = 0;
    int64_t dilation = 1;
    int64_t line = 0;  // The elements in one of its result.
    // The values that share its buffer of lines, and how many lines that has.
    std::vector<NodeId> buffered;
    int64_t held_lines = 0;
  };

  Size batch;
  int64_t height = 0;  // The lines of the last stage in a band.
  std::vector<Stage> stages;
};

void FormBandLoops(const Layout& layout, std::vector<Cluster>& clusters, const Target& target);

}  // namespace sotd::compiler
