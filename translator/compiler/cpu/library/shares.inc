// How threads divide a kernel's work.

struct Range {
  long begin, end;
};

// One of `parts` equal shares.
struct Share {
  long part, parts;

  // In whole steps. The last share also has what is left over.
  INLINE Range Of(long extent, long step = 1) const {
    if (parts == 1) return {0, extent};
    const long steps = extent / step;
    return {steps * part / parts * step,
            part + 1 == parts ? extent : steps * (part + 1) / parts * step};
  }

  // Returns a share of that many turns, and leaves this one as the share of each turn.
  Share Split(long turns);
};

constexpr Share kWhole = {0, 1};

[[gnu::noinline]] inline Share Share::Split(long turns) {
  constexpr long kManyTurnsEach = 8;
  long groups = parts;
  while (parts % groups != 0 || (turns % groups != 0 && turns < kManyTurnsEach * groups)) --groups;
  parts /= groups;
  const Share outer = {part / parts, groups};
  part %= parts;
  return outer;
}
