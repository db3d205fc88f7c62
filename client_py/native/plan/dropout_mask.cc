#include "client_py/native/plan/dropout_mask.h"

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

}  // namespace sotd::native
