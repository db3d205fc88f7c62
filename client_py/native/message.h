#pragma once

#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "client_py/native/python.h"

namespace sotd::native {

// Reads a protobuf message through its Python object, since Paddle's own copy of protobuf rules out
// linking one. Needs the GIL, and throws PythonError.
class Message {
 public:
  explicit Message(Ref object) : object_(std::move(object)) {}

  PyObject* get() const { return object_.get(); }

  Ref Field(const char* name) const { return Attribute(get(), name); }
  Message Child(const char* name) const { return Message(Field(name)); }
  int64_t Int(const char* name) const { return AsInt(Field(name).get()); }
  float Float(const char* name) const;
  bool Bool(const char* name) const { return Field(name).get() == Py_True; }
  std::string Text(const char* name) const;
  bool Has(const char* name) const;
  // The name of the member of the oneof `kind` that is set; empty if none is.
  std::string Kind() const;

  std::vector<Message> Children(const char* name) const;
  std::vector<int64_t> Ints(const char* name) const;

  // These raise ValueError unless each number is below `limit`.
  size_t Index(const char* name, size_t limit) const;
  std::vector<size_t> Indexes(const char* name, size_t limit) const;

 private:
  Ref object_;
};

}  // namespace sotd::native
