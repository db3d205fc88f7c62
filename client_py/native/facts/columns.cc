#include "client_py/native/facts/columns.h"

#include <string_view>

namespace sotd::native {
namespace {

uint64_t TakeVarint(std::string_view& bytes) {
  uint64_t number = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    const auto byte = static_cast<uint8_t>(bytes.front());
    bytes.remove_prefix(1);
    number |= uint64_t{byte & 0x7FU} << shift;
    if (byte < 0x80) return number;
  }
  Raise(PyExc_ValueError, "a message ends within a number");
}

}  // namespace

Columns::Columns(PyObject* message)
    : fields_by_name_(Attribute(Attribute(message, "DESCRIPTOR").get(), "fields_by_name")),
      bytes_(Call(Attribute(message, "SerializeToString").get(), {})) {
  if (!PyBytes_Check(bytes_.get())) Raise(PyExc_TypeError, "expected a protobuf message");
}

std::vector<uint32_t> Columns::Named(const char* name) const {
  constexpr uint64_t kLengthDelimited = 2;
  const Ref field = Ref::Checked(PyMapping_GetItemString(fields_by_name_.get(), name));
  const uint64_t number = AsInt(Attribute(field.get(), "number").get());
  std::string_view rest(PyBytes_AS_STRING(bytes_.get()), PyBytes_GET_SIZE(bytes_.get()));
  std::vector<uint32_t> column;
  while (!rest.empty()) {
    const uint64_t tag = TakeVarint(rest);
    if (tag % 8 != kLengthDelimited) Raise(PyExc_ValueError, "a field is no column");
    const uint64_t length = TakeVarint(rest);
    std::string_view packed = rest.substr(0, length);
    rest.remove_prefix(packed.size());
    if (tag / 8 != number) continue;
    column.reserve(column.size() + packed.size());
    while (!packed.empty()) column.push_back(TakeVarint(packed));
  }
  return column;
}

}  // namespace sotd::native
