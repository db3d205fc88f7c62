#include "client_py/native/message.h"

namespace sotd::native {
namespace {

std::string Utf8Of(PyObject* text) {
  const char* utf8 = PyUnicode_AsUTF8(text);
  if (utf8 == nullptr) throw PythonError();
  return utf8;
}

size_t CheckedIndex(const char* name, int64_t index, size_t limit) {
  if (index < 0 || std::cmp_greater_equal(index, limit)) {
    Raise(PyExc_ValueError, std::string("a plan's ") + name + " is " + std::to_string(index) +
                                ", but must be below " + std::to_string(limit));
  }
  return index;
}

}  // namespace

std::string Message::Text(const char* name) const { return Utf8Of(Field(name).get()); }

float Message::Float(const char* name) const {
  const double value = PyFloat_AsDouble(Field(name).get());
  if (PyErr_Occurred() != nullptr) throw PythonError();
  return static_cast<float>(value);
}

bool Message::Has(const char* name) const {
  return Ref::Checked(PyObject_CallMethod(get(), "HasField", "s", name)).get() == Py_True;
}

std::string Message::Kind() const {
  const Ref kind = Ref::Checked(PyObject_CallMethod(get(), "WhichOneof", "s", "kind"));
  return kind.get() == Py_None ? "" : Utf8Of(kind.get());
}

std::vector<Message> Message::Children(const char* name) const {
  std::vector<Message> children;
  for (Ref& item : Items(Field(name).get())) children.emplace_back(std::move(item));
  return children;
}

std::vector<int64_t> Message::Ints(const char* name) const {
  std::vector<int64_t> numbers;
  for (const Ref& item : Items(Field(name).get())) numbers.push_back(AsInt(item.get()));
  return numbers;
}

size_t Message::Index(const char* name, size_t limit) const {
  return CheckedIndex(name, Int(name), limit);
}

std::vector<size_t> Message::Indexes(const char* name, size_t limit) const {
  std::vector<size_t> indexes;
  for (const int64_t index : Ints(name)) indexes.push_back(CheckedIndex(name, index, limit));
  return indexes;
}

}  // namespace sotd::native
