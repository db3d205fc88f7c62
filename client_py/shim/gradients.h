#pragma once

#include "client_py/shim/shim.h"

namespace sotd::shim {

const HeldGradients& PaddlesGradients();

}  // namespace sotd::shim
