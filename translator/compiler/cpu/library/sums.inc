// Long sums. Terms go into a *recent* total, which moves to an *earlier* one after each run of
// them, so that the error does not grow with their number.

// What the earlier total is too coarse to take stays in the recent one.
INLINE void Carry(Vector& recent, Vector& earlier) {
  const Vector sum = earlier + recent;
  recent = Abs(sum) < kInfinity ? recent - (sum - earlier) : Vector{};
  earlier = sum;
}

// The same for totals in memory. Returns the new recent total, or after the last run the whole.
// `earlier` is a whole vector, which the first run sets.
INLINE Vector Carried(Vector recent, Real* earlier, bool is_first, bool is_last) {
  Vector before = is_first ? Vector{} : Load(earlier, kLanes);
  if (is_last) return before + recent;
  Carry(recent, before);
  Store(earlier, before, kLanes);
  return recent;
}
