#pragma once

#include "client_py/shim/shim.h"

namespace sotd::shim {

const Histories& PaddlesHistories();

}  // namespace sotd::shim
