#include "client_py/native/plan/draws.h"

#include <stdexcept>

namespace sotd::native {

DropoutMask::DropoutMask(const Message& mask, size_t slot_count)
    : slot_(mask.Index("slot", slot_count)),
      maker_("bool", mask.Ints("shape")),
      probability_(mask.Float("probability")) {
  if (!HasShim()) throw std::runtime_error("a dropout mask needs the shim");
  if (!(probability_ >= 0 && probability_ < 1)) {
    throw std::runtime_error("a dropout mask's probability is not from 0 to below 1");
  }
}

void DropoutMask::Run(std::span<Ref> slots, const Numbers& numbers) const {
  slots[slot_] = maker_.Make(numbers);
  auto* const data = static_cast<uint8_t*>(DataOf(slots[slot_].get()));
  TheShim().DrawDropout(probability_, {data, maker_.ElementCount(numbers)});
}

RandomFloats::RandomFloats(const Message& floats, size_t slot_count)
    : slot_(floats.Index("slot", slot_count)),
      maker_("float32", floats.Ints("shape")),
      distribution_{floats.Bool("is_normal"), static_cast<float>(floats.Float("offset")),
                    static_cast<float>(floats.Float("scale"))} {
  if (!HasShim()) throw std::runtime_error("random floats need the shim");
}

void RandomFloats::Run(std::span<Ref> slots, const Numbers& numbers) const {
  slots[slot_] = maker_.Make(numbers);
  auto* const data = static_cast<float*>(DataOf(slots[slot_].get()));
  TheShim().DrawFloats(distribution_, {data, maker_.ElementCount(numbers)});
}

}  // namespace sotd::native
