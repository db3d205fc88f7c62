// Sorting and selection. Where equal elements end up shows in the positions that these return, so
// each takes the very steps that Paddle's does: those of libstdc++'s introsort, introselect and
// heaps.

template <typename Element, bool kDescends, bool kIsStable>
struct Ranked {
  Element value;
  long position;

  static_assert(sizeof(Element) <= sizeof(long) && 2 * sizeof(long) <= kSortEntryBytes);

  static bool IsBelow(Element a, Element b) { return a < b || (a == a && b != b); }
  bool Precedes(Element other) const {
    return kDescends ? IsBelow(other, value) : IsBelow(value, other);
  }
  // True only if none of these later elements precedes it.
  template <long kCount>
  bool Excludes(const Element* others) const {
    using Part [[gnu::vector_size(16), gnu::aligned(1), gnu::may_alias]] = Element;
    using Halves [[gnu::vector_size(16)]] = long;
    Halves are_behind = {-1, -1};
#pragma GCC unroll 16
    for (long i = 0; i < kCount; i += sizeof(Part) / sizeof(Element)) {
      const Part part = *reinterpret_cast<const Part*>(others + i);
      are_behind &= (Halves)(kDescends ? part <= value : part >= value);
    }
    return (are_behind[0] & are_behind[1]) == -1;
  }
  bool operator<(const Ranked& other) const {
    return Precedes(other.value) ||
           (kIsStable && position < other.position && !other.Precedes(value));
  }
};

template <typename Entry>
INLINE void Exchange(Entry& a, Entry& b) {
  const Entry old = a;
  a = b;
  b = old;
}

// Takes a hole in a heap down to a leaf, and then up to where `entry` belongs.
template <typename Entry>
static void Sift(Entry* heap, long size, long top, Entry entry) {
  long hole = top;
  for (long child; (child = 2 * hole + 1) < size; hole = child) {
    if (child + 1 < size && !(heap[child + 1] < heap[child])) ++child;
    heap[hole] = heap[child];
  }
  for (long parent; hole > top && heap[parent = (hole - 1) / 2] < entry; hole = parent) {
    heap[hole] = heap[parent];
  }
  heap[hole] = entry;
}

template <typename Entry>
INLINE void ExchangeWithTop(Entry* heap, long size, Entry& outside) {
  Exchange(heap[0], outside);
  Sift(heap, size, 0, heap[0]);
}

// Leaves the first `count` in order as a heap, with the last of them on top.
template <typename Entry>
static void SelectByHeap(Entry* line, long size, long count) {
  for (long top = count / 2 - 1; top >= 0; --top) Sift(line, count, top, line[top]);
  for (long i = count; i < size; ++i) {
    if (line[i] < line[0]) ExchangeWithTop(line, count, line[i]);
  }
}

template <typename Entry>
static void SortHeap(Entry* heap, long size) {
  while (--size > 0) ExchangeWithTop(heap, size, heap[size]);
}

template <typename Entry>
static void SortByInsertion(Entry* line, long size) {
  for (long next = 1; next < size; ++next) {
    const Entry entry = line[next];
    long hole = next;
    for (; hole > 0 && entry < line[hole - 1]; --hole) line[hole] = line[hole - 1];
    line[hole] = entry;
  }
}

// Splits around the median of three entries, and returns where the second part starts.
template <typename Entry>
static long SplitAtMedian(Entry* line, long size) {
  Entry &a = line[1], &b = line[size / 2], &c = line[size - 1];
  Exchange(line[0], a < b ? (b < c ? b : a < c ? c : a) : (a < c ? a : b < c ? c : b));
  for (long low = 1, high = size - 1;; ++low, --high) {
    while (line[low] < line[0]) ++low;
    while (line[0] < line[high]) --high;
    if (low >= high) return low;
    Exchange(line[low], line[high]);
  }
}

// After this many nested splits, a heap takes over.
INLINE long MostSplits(long size) { return 2 * (63 - __builtin_clzl(size | 1)); }

template <typename Entry>
static void SplitIntoShortRuns(Entry* line, long size, long splits) {
  while (size > 16) {
    if (splits-- == 0) {
      SelectByHeap(line, size, size);
      return SortHeap(line, size);
    }
    const long cut = SplitAtMedian(line, size);
    SplitIntoShortRuns(line + cut, size - cut, splits);
    size = cut;
  }
}

template <typename Entry>
static void SortEntries(Entry* line, long size) {
  SplitIntoShortRuns(line, size, MostSplits(size));
  SortByInsertion(line, size);
}

// Puts the right entry at `place`, and those that precede it before it.
template <typename Entry>
static void SettlePlace(Entry* line, long size, long place) {
  for (long splits = MostSplits(size); size > 3; --splits) {
    if (splits == 0) {
      SelectByHeap(line, size, place + 1);
      return Exchange(line[0], line[place]);
    }
    const long cut = SplitAtMedian(line, size);
    if (cut > place) {
      size = cut;
    } else {
      line += cut, size -= cut, place -= cut;
    }
  }
  SortByInsertion(line, size);
}

template <typename Entry, typename Element>
INLINE void ReadEntries(Entry* line, const Element* values, long stride, long size) {
  for (long i = 0; i < size; ++i) line[i] = {values[i * stride], i};
}

// Sorts the first `count` in a heap. Most elements never enter it, so it passes over whole runs.
template <typename Entry, typename Element>
static void SortFew(Entry* heap, const Element* values, long stride, long size, long count) {
  constexpr long kRun = 16;
  ReadEntries(heap, values, stride, count);
  SelectByHeap(heap, count, count);
  for (long first = count; first < size; first += kRun) {
    const long end = first + kRun < size ? first + kRun : size;
    if (stride == 1 && end - first == kRun && heap[0].template Excludes<kRun>(values + first))
      continue;
    for (long i = first; i < end; ++i) {
      if (const Entry entry = {values[i * stride], i}; entry < heap[0]) Sift(heap, count, 0, entry);
    }
  }
  SortHeap(heap, count);
}

template <typename Entry, typename Element>
static void SortLine(Entry* line, const Element* values, long stride, long size) {
  ReadEntries(line, values, stride, size);
  SortEntries(line, size);
}

template <typename Entry, typename Element>
static void SelectFromLine(Entry* line, const Element* values, long stride, long size, long count,
                           bool sorts) {
  if (count * 64 < size) return SortFew(line, values, stride, size, count);
  ReadEntries(line, values, stride, size);
  SettlePlace(line, size, count - 1);
  if (sorts) SortEntries(line, count - 1);
}
