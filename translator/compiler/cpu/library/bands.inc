// Takes a *band* of lines at a time through some stages, each of which makes images from those of
// the one before. See cpu/bands.h. Lines are counted over all images.

struct Stage {
  WindowAxis y;
  long line;      // The elements in one of its result.
  float* buffer;  // If set, it holds the lines `held` of the result, which never exists whole.
  Range held = {}, work = {};

  // Where the result would start, if the lines that are held were part of it.
  INLINE float* Result() const { return buffer - held.begin * line; }
  INLINE Chunk ChunkOfWork(long batch) const { return {work.begin, batch * y.result, work.size()}; }

  // The lines of the stage before that `work` reads.
  INLINE Range Needs() const {
    const long image = work.begin / y.result, top = image * y.image;
    const auto line_of = [&](long index) { return (index - image * y.result) * y.stride - y.padding; };
    const long end = Least(line_of(work.end - 1) + (y.window - 1) * y.dilation + 1, y.image);
    const long begin = Least(Most(line_of(work.begin), 0), y.image);
    return {top + begin, top + Most(end, begin)};
  }

  // Keeps those of the lines that it has, and makes the others its work.
  INLINE void Provide(Range lines) {
    work = {Most(lines.begin, held.end), Most(lines.end, held.end)};
    if (buffer && lines.begin > held.begin) {
      const float* const kept = Result() + lines.begin * line;
      for (long i = 0, size = (held.end - lines.begin) * line; i < size; i += kLanes)
        Store(buffer + i, Load(kept + i, size - i), size - i);
    }
    held = {lines.begin, work.end};
  }
};

// Sets the work of all stages for the next band of the last. False if `rest` has no more lines.
[[gnu::noipa, gnu::unused]] static bool NextBand(Stage* stages, long count, Range& rest,
                                                 long height) {
  if (rest.size() == 0) return false;
  const long of_image = stages[count - 1].y.result;
  const long end = Least(Least(rest.begin + height, rest.end), RoundUp(rest.begin + 1, of_image));
  stages[count - 1].Provide({rest.begin, end});
  rest.begin = end;
  for (long i = count - 1; i > 0; --i) {
    stages[i - 1].work = {};
    if (stages[i].work.size() > 0) stages[i - 1].Provide(stages[i].Needs());
  }
  return true;
}
