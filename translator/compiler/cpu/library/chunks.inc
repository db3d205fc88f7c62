// How threads divide a kernel's work.

struct Range {
  long begin, end;

  INLINE long size() const { return end - begin; }
};

// One of `count` equal chunks.
struct Chunk {
  long index, count;
  long lines = 0;  // If set, the chunks are the lines of images, and it is so many. See bands.inc.

  // In whole steps. The last chunk also has what is left over.
  INLINE Range Of(long extent, long step = 1) const {
    if (count == 1) return {0, extent};
    if (lines > 0) return {extent / count * index, extent / count * (index + lines)};
    const long steps = extent / step;
    return {steps * index / count * step,
            index + 1 == count ? extent : steps * (index + 1) / count * step};
  }

  // Divides the threads between a loop of that many turns and the work inside it. Returns the chunk
  // of the loop, and leaves this one as the chunk of each turn's work.
  Chunk Split(long turns);
};

constexpr Chunk kWhole = {0, 1};

[[gnu::noinline]] inline Chunk Chunk::Split(long turns) {
  constexpr long kManyTurnsEach = 8;
  long groups = count;
  while (count % groups != 0 || (turns % groups != 0 && turns < kManyTurnsEach * groups)) --groups;
  count /= groups;
  const Chunk outer = {index / count, groups};
  index %= count;
  return outer;
}
