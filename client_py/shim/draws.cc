// Paddle's random kernels take a number for each element from a std::mt19937_64, at 9 ns apiece.
// This advances the same engine through the same numbers, a vector at a time.

#include "client_py/shim/draws.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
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

template <typename Element, typename Function>
[[gnu::always_inline]] inline void Fill(EngineState& state, std::span<Element> elements,
                                        Function of_number) {
  constexpr size_t kSize = Engine::state_size;
  constexpr size_t kShift = Engine::shift_size;
  uint64_t* const words = state.words.data();
  while (!elements.empty()) {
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
    const size_t count = std::min(elements.size(), kSize - state.used);
    const uint64_t* const unused = words + state.used;
    Element* __restrict const to = elements.data();
    for (size_t i = 0; i < count; ++i) to[i] = of_number(Tempered(unused[i]));
    state.used += count;
    elements = elements.subspan(count);
  }
}

SOTD_FOR_EACH_VECTOR_UNIT
void FillMask(EngineState& state, uint64_t least_kept, std::span<uint8_t> mask) {
  Fill(state, mask, [=](uint64_t number) { return number >= least_kept ? 1 : 0; });
}

// What std::generate_canonical<float> makes of a number. Few CPUs convert 64 bits by the vector, so
// it is put together as a double, with a last bit that stands for those which do not fit.
[[gnu::always_inline]] inline float Fraction(uint64_t number) {
  constexpr uint64_t kLost = 0x7ff;
  const uint64_t is_long = -static_cast<uint64_t>(number >> 53 != 0);
  number = (number | (((number & kLost) + kLost) & is_long)) & ~(kLost & is_long);
  const double high =
      std::bit_cast<double>(number >> 32 | std::bit_cast<uint64_t>(0x1p20)) - 0x1p20;
  const double low =
      std::bit_cast<double>((number & UINT32_MAX) | std::bit_cast<uint64_t>(0x1p-12)) - 0x1p-12;
  return std::bit_cast<float>(std::min(std::bit_cast<int32_t>(static_cast<float>(high + low)),
                                       std::bit_cast<int32_t>(1.0F) - 1));
}

SOTD_FOR_EACH_VECTOR_UNIT
void FillFractions(EngineState& state, std::span<float> fractions) {
  Fill(state, fractions, [](uint64_t number) { return Fraction(number); });
}

// Marsaglia's polar method, in the order of std::normal_distribution. Each point inside the unit
// circle gives two numbers.
void FillNormals(EngineState& state, std::span<float> normals) {
  std::array<float, 512> points;
  while (!normals.empty()) {
    const size_t drawn = std::min(points.size(), normals.size() + normals.size() % 2);
    FillFractions(state, std::span(points).first(drawn));
    size_t kept = 0;
    for (size_t i = 0; i < drawn; i += 2) {
      const float x = 2 * points[i] - 1;
      const float y = 2 * points[i + 1] - 1;
      const float square = x * x + y * y;
      points[kept] = y;
      points[kept + 1] = x;
      kept += 2 * static_cast<size_t>(square <= 1) * static_cast<size_t>(square != 0);
    }
    for (size_t i = 0; i < kept; i += 2) {
      const float square = points[i] * points[i] + points[i + 1] * points[i + 1];
      const float factor = std::sqrt(-2 * std::log(square) / square);
      points[i] *= factor;
      points[i + 1] *= factor;
    }
    kept = std::min(kept, normals.size());
    std::copy_n(points.begin(), kept, normals.begin());
    normals = normals.subspan(kept);
  }
}

template <typename Function>
void WithPaddlesEngine(Function draw) {
  const std::shared_ptr<Engine> engine = phi::DefaultCPUGenerator()->GetCPUEngine();
  auto state = std::bit_cast<EngineState>(*engine);
  draw(state);
  *engine = std::bit_cast<Engine>(state);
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
  WithPaddlesEngine([&](EngineState& state) { FillMask(state, LeastKept(probability), mask); });
}

void DrawRandomFloats(Distribution distribution, std::span<float> floats) {
  WithPaddlesEngine([&](EngineState& state) {
    distribution.is_normal ? FillNormals(state, floats) : FillFractions(state, floats);
  });
  for (float& x : floats) x = x * distribution.scale + distribution.offset;
}

}  // namespace sotd::shim
