#pragma once

#include <string>
#include <string_view>

namespace sotd {

// One line of ASCII, for a text that may quote a request. Other bytes become \xNN.
std::string Printable(std::string_view text, size_t longest = 2000);

}  // namespace sotd
