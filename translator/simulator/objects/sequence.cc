#include "translator/simulator/objects/sequence.h"

#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"

namespace sotd::simulator {
namespace {

Sequence& SequenceOf(Heap& heap, Value value) {
  Sequence* sequence = heap.As<Sequence>(value);
  if (sequence == nullptr) Refuse(Reason::kRaises, DescribeType(heap, value) + " is no sequence");
  if (sequence->unknown_since) {
    throw Interrupt{Reason::kNativeOutput, "warnings.warn", sequence->unknown_since};
  }
  return *sequence;
}

Sequence& WrittenList(Heap& heap, Value value) {
  Sequence& list = SequenceOf(heap, value);
  if (!list.is_mutable) Refuse(Reason::kRaises, "a tuple cannot be changed");
  heap.NoteWrite(value);
  return list;
}

Value OriginalItem(Heap& heap, Value sequence, int64_t index) {
  return heap.FromFact(
      heap.facts().Follow(Read::kItem, {*heap.Open(sequence)->source}, Constant::Int(index)));
}

}  // namespace

const Values& ItemsOf(Heap& heap, Value value) {
  Sequence& sequence = SequenceOf(heap, value);
  if (sequence.is_loaded) return sequence.items;
  const int64_t size = IntOf(heap, OriginalSize(heap, value));
  heap.Spend(size);
  if (heap.facts().unguarded().ListingOf(heap.Open(value)->source->handle) == nullptr) {
    Refuse(Reason::kNativeCall, "a very long sequence");
  }
  Values items;
  for (int64_t i = 0; i < size; ++i) items.push_back(Present(OriginalItem(heap, value, i)));
  sequence.items.insert(sequence.items.begin(), items.begin(), items.end());
  sequence.original_size = items.size();
  sequence.is_loaded = true;
  return sequence.items;
}

Values& EditItems(Heap& heap, Value list) {
  ItemsOf(heap, list);
  Sequence& sequence = WrittenList(heap, list);
  heap.Spend(std::ssize(sequence.items) / 64);
  if (!std::exchange(sequence.is_rewritten, true)) {
    for (size_t i = 0; i < sequence.original_size; ++i) heap.NoteRelease(sequence.items[i]);
  }
  return sequence.items;
}

void Append(Heap& heap, Value list, Value item) { WrittenList(heap, list).items.push_back(item); }

Value ItemAt(Heap& heap, Value value, int64_t index) {
  const Sequence& sequence = SequenceOf(heap, value);
  if (!sequence.is_loaded && sequence.items.empty()) return OriginalItem(heap, value, index);
  const bool is_appended = index < 0 && index >= -std::ssize(sequence.items);
  const Values& items = is_appended ? sequence.items : ItemsOf(heap, value);
  if (index < -std::ssize(items) || index >= std::ssize(items)) return nullptr;
  return items[index < 0 ? index + std::ssize(items) : index];
}

Value SizeOfSequence(Heap& heap, Value value) {
  const Sequence& sequence = SequenceOf(heap, value);
  if (sequence.is_loaded) return heap.Int(std::ssize(sequence.items));
  return Plus(heap, OriginalSize(heap, value), std::ssize(sequence.items));
}

}  // namespace sotd::simulator
