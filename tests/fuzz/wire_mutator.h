#pragma once

// Mutates one field of a serialized message and keeps the lengths around it right, so that most
// inputs get past the parser. It needs no schema, and so also enters messages held as bytes.

#include <google/protobuf/unknown_field_set.h>

#include <algorithm>
#include <cstdint>
#include <random>
#include <string>

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace sotd::fuzz {

inline void MutateBytes(std::string& bytes, std::minstd_rand& random) {
  const size_t size = bytes.size();
  bytes.resize(size + (size == 0 || random() % 4 == 0 ? 16 : 0));
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size, bytes.size()));
}

inline void MutateMessage(std::string& bytes, std::minstd_rand& random) {
  using google::protobuf::UnknownField;
  google::protobuf::UnknownFieldSet fields;
  if (!fields.ParseFromString(bytes) || fields.empty() || random() % 16 == 0) {
    MutateBytes(bytes, random);
    return;
  }
  const int index = static_cast<int>(random() % fields.field_count());
  UnknownField& field = *fields.mutable_field(index);
  if (const auto choice = random() % 24; choice == 0) {
    fields.DeleteSubrange(index, 1);
  } else if (choice == 1) {
    fields.AddField(UnknownField(field));
  } else if (choice == 2) {
    fields.AddVarint(static_cast<int>(1 + random() % 15), random() % 8);
  } else if (field.type() == UnknownField::TYPE_LENGTH_DELIMITED) {
    MutateMessage(*field.mutable_length_delimited(), random);
  } else if (field.type() == UnknownField::TYPE_VARINT) {
    const uint64_t base = choice % 3 == 0 ? uint64_t{1} << random() % 64 : field.varint();
    field.set_varint(base + random() % 5 - 2);
  }
  fields.SerializeToString(&bytes);
}

inline size_t MutateWire(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  std::minstd_rand random(seed);
  std::string bytes(data, data + size);
  MutateMessage(bytes, random);
  if (bytes.size() > max_size) return size;
  std::copy(bytes.begin(), bytes.end(), data);
  return bytes.size();
}

}  // namespace sotd::fuzz
