#include "translator/simulator/protocols/loops.h"

#include "base/helpers.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/iteration.h"

namespace sotd::simulator {
namespace {

// A loop that broke tends to break in its next iteration too, so the guards first look one item
// ahead. Each time that runs out, they look this many times as far.
constexpr int64_t kLookAheadFactor = 8;

// `parts` are the containers that the loop iterates over.
Iterator ByLookingAhead(Machine& m, Value loop, const Values& parts) {
  auto calls = std::make_shared<int64_t>(0);
  auto next = [=, &m]() -> Value {
    for (const Value part : parts) {
      if (m.Open(part)->is_written)
        Refuse(Reason::kOpaqueIterator, "a container that its loop changes");
    }
    int64_t count = 1;
    while (count <= *calls) count *= kLookAheadFactor;
    const Value item =
        ItemAt(m, Query(m, helpers::loops::kUpcoming, {loop, m.Int(count)}), (*calls)++);
    m.NoteWrite(loop);
    return item;
  };
  return {next, [=, &m]() -> DeferredCall {
            return {helpers::loops::kAdvance, {loop, m.Int(*calls)}};
          }};
}

// Several sequences are zipped.
Iterator ByIndex(Machine& m, Value loop, const Values& sequences, Value start) {
  m.ExpectToVary(start);
  auto index = std::make_shared<Value>(start);
  auto next = [=, &m]() -> Value {
    m.NoteWrite(loop);
    Values items;
    for (const Value sequence : sequences) {
      if (items.emplace_back(ItemOrEnd(m, sequence, *index)) == nullptr) return nullptr;
    }
    *index = Plus(m, *index, 1);
    return items.size() == 1 ? items[0] : m.Tuple(std::move(items));
  };
  return {next, [=]() -> DeferredCall { return {helpers::loops::kSeek, {loop, *index}}; }};
}

}  // namespace

void TakeOverLoop(Machine& m, Value iterator) {
  const Value loop = m.Open(iterator);
  if (!loop->source || m.As<Plain>(loop) == nullptr || m.TypeNameOf(loop) != helpers::loops::kLoop)
    return;
  const Value state = Query(m, helpers::loops::kStateOf, {loop});
  if (m.IsNone(state)) return;
  // Two loops may share an inner iterator. Looking ahead does not advance it, so only one of them
  // may be simulated. Marking it as written keeps the other out.
  for (const Value inner : ItemsOf(m, Present(ItemAt(m, state, 0)))) {
    if (m.Open(inner)->is_written) return;
    m.NoteWrite(inner);
  }
  const Values parts = ItemsOf(m, Present(ItemAt(m, state, 1)));
  const Value index = Present(ItemAt(m, state, 2));
  loop->storage = m.IsNone(index) ? ByLookingAhead(m, loop, parts) : ByIndex(m, loop, parts, index);
}

}  // namespace sotd::simulator
