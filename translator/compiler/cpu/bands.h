#pragma once

#include <vector>

#include "translator/compiler/cpu/fusion.h"

namespace sotd::compiler {

// Work that is done `count` times, each for one band of the tensors: some rows, heads or images.
struct Bands {
  // An array that the body reads or writes. It moves on by `stride` elements with each band.
  struct Argument {
    NodeId array = 0;
    Size stride;
  };

  Size count;
  Layout body;
  std::vector<Argument> arguments;
};

// Where steps hand large values to one another, joins them into one that takes a band at a time
// through them all. Those values then stay in the cache, and never exist whole: a product's result
// on its way to an activation, or the scores of attention.
std::vector<Step> FormBands(const Layout& layout, const std::vector<Step>& steps,
                            bool prefers_onednn);

}  // namespace sotd::compiler
