// Paddle's CPU dropout takes one number for each element from a std::mt19937_64, at 9 ns apiece.
// This advances the same engine through the same numbers, a vector at a time.

#include "client_py/shim/dropout.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <random>

#include "client_py/shim/vector_units.h"
#include "paddle/phi/core/generator.h"

namespace sotd::shim {
namespace {

using Engine = std::mt19937_64;

// What libstdc++ keeps in an Engine. Its ABI fixes this.
struct EngineState {
  std::array<uint64_t, Engine::state_size> words;
  size_t used;
};

[[gnu::always_inline]] inline uint64_t Twisted(uint64_t word, uint64_t next, uint64_t far) {
  constexpr uint64_t kLow = (uint64_t{1} << Engine::mask_bits) - 1;
  const uint64_t joined = (word & ~kLow) | (next & kLow);
  return far ^ (joined >> 1) ^ (-(joined & 1) & Engine::xor_mask);
}

[[gnu::always_inline]] inline uint64_t Tempered(uint64_t word) {
  word ^= (word >> Engine::tempering_u) & Engine::tempering_d;
  word ^= (word << Engine::tempering_s) & Engine::tempering_b;
  word ^= (word << Engine::tempering_t) & Engine::tempering_c;
  return word ^ (word >> Engine::tempering_l);
}

SOTD_FOR_EACH_VECTOR_UNIT
void FillMask(EngineState& state, uint64_t least_kept, std::span<uint8_t> mask) {
  constexpr size_t kSize = Engine::state_size;
  constexpr size_t kShift = Engine::shift_size;
  uint64_t* const words = state.words.data();
  while (!mask.empty()) {
    if (state.used >= kSize) {
      for (size_t i = 0; i < kSize - kShift; ++i) {
        words[i] = Twisted(words[i], words[i + 1], words[i + kShift]);
      }
      for (size_t i = kSize - kShift; i < kSize - 1; ++i) {
        words[i] = Twisted(words[i], words[i + 1], words[i + kShift - kSize]);
      }
      words[kSize - 1] = Twisted(words[kSize - 1], words[0], words[kShift - 1]);
      state.used = 0;
    }
    const size_t count = std::min(mask.size(), kSize - state.used);
    const uint64_t* const unused = words + state.used;
    uint8_t* __restrict const kept = mask.data();
    for (size_t i = 0; i < count; ++i) kept[i] = Tempered(unused[i]) >= least_kept ? 1 : 0;
    state.used += count;
    mask = mask.subspan(count);
  }
}

// The least number that std::uniform_real_distribution<float> maps to `probability` or more.
uint64_t LeastKept(float probability) {
  uint64_t dropped_below = 0;
  for (uint64_t bit = uint64_t{1} << 63; bit != 0; bit >>= 1) {
    const uint64_t trial = dropped_below | bit;
    if (static_cast<float>(trial - 1) * 0x1p-64F < probability) dropped_below = trial;
  }
  return dropped_below;
}

}  // namespace

void DrawDropoutMask(float probability, std::span<uint8_t> mask) {
  const std::shared_ptr<Engine> engine = phi::DefaultCPUGenerator()->GetCPUEngine();
  auto state = std::bit_cast<EngineState>(*engine);
  FillMask(state, LeastKept(probability), mask);
  *engine = std::bit_cast<Engine>(state);
}

}  // namespace sotd::shim
