#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <map>

namespace sotd::native {

// The addresses from `begin` up to `end`.
struct Span {
  std::byte* begin;
  std::byte* end;

  bool empty() const { return begin >= end; }
  size_t size() const { return end - begin; }

  // The whole pages, of that many bytes, that lie within it.
  Span Pages(size_t page) const {
    return {begin + -reinterpret_cast<uintptr_t>(begin) % page,
            end - reinterpret_cast<uintptr_t>(end) % page};
  }
};

// Spans that do not overlap: the end of each, by its beginning.
using Spans = std::map<std::byte*, std::byte*>;

// Takes the addresses of `cut` out of `spans`, and shows `visit` each piece that was there.
template <typename Visit>
void Cut(Spans& spans, Span cut, const Visit& visit) {
  if (cut.empty()) return;
  auto next = spans.upper_bound(cut.begin);
  if (next != spans.begin() && std::prev(next)->second > cut.begin) --next;
  while (next != spans.end() && next->first < cut.end) {
    const Span whole = {next->first, next->second};
    next = spans.erase(next);
    if (whole.begin < cut.begin) spans.emplace(whole.begin, cut.begin);
    if (whole.end > cut.end) spans.emplace(cut.end, whole.end);
    visit(Span{std::max(whole.begin, cut.begin), std::min(whole.end, cut.end)});
  }
}

inline void Cut(Spans& spans, Span cut) {
  Cut(spans, cut, [](Span /*piece*/) {});
}

}  // namespace sotd::native
