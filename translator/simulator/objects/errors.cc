#include "translator/simulator/objects/errors.h"

#include <algorithm>

namespace sotd::simulator {
namespace {

constexpr std::string_view kTraceback = "BaseException.__traceback__";
// A C++ throw takes as long as many simulated instructions.
constexpr int64_t kTicksPerThrow = 20;

}  // namespace

void Throw(Heap& heap, Value exception) {
  heap.Spend(kTicksPerThrow);
  heap.SetField(exception, heap.Named(kTraceback), heap.New(heap.Named("traceback")));
  throw Raised{exception};
}

void Raise(Heap& heap, std::string_view type) { Throw(heap, heap.New(heap.Named(type))); }

bool WasRaised(Heap& heap, Value exception) {
  return std::ranges::find(exception->fields, heap.Named(kTraceback), &Field::descriptor) !=
         exception->fields.end();
}

}  // namespace sotd::simulator
