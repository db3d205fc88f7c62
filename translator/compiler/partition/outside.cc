#include "translator/compiler/partition/outside.h"

#include <algorithm>

namespace sotd::compiler {

void OutsideMemory::NoteRead(sir::ValueId tensor, size_t end_of_tape) {
  Storage& storage = Of(tensor);
  storage.has_second_name |= storage.name.value_or(tensor) != tensor;
  if (!storage.name) storage.name = tensor;
  storage.end_of_holds = std::max(storage.end_of_holds, end_of_tape);
}

void OutsideMemory::NoteView(sir::ValueId tensor, sir::ValueId view) {
  NoteRead(tensor, usage_.end_of_use(view));
}

void OutsideMemory::NoteWrite(sir::ValueId tensor) {
  NoteRead(tensor, 0);
  Of(tensor).is_written = true;
}

bool OutsideMemory::CanRead(sir::ValueId tensor) const {
  const Storage storage = Find(tensor);
  return !storage.is_closed && (!storage.is_written || storage.name == tensor);
}

bool OutsideMemory::CanWrite(sir::ValueId tensor, size_t index) const {
  const Storage storage = Find(tensor);
  return storage.name.value_or(tensor) == tensor && !storage.has_second_name &&
         storage.end_of_holds <= index;
}

OutsideMemory::Storage OutsideMemory::Find(sir::ValueId value) const {
  const auto found = storages_.find(usage_.StorageOf(value));
  return found == storages_.end() ? Storage() : found->second;
}

}  // namespace sotd::compiler
