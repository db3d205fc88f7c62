#pragma once

#include "client_py/shim/shim.h"

namespace sotd::shim {

const GradientSlots& PaddlesGradientSlots();

}  // namespace sotd::shim
