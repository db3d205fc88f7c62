// Recurrent layers. All arrays are dense, by time and then by sequence. A thread takes its
// sequences through all the steps.
//
// A step's *record* is what the cell keeps, its states first, and then its gates. Its *slopes* are
// the gradients of the gates before their activation. `Forward` finds the product of the old hidden
// state in the gates' place. `Backward` takes the states' gradients back, but for that product.

struct Lstm {
  static constexpr long kStates = 2, kKept = 2, kGates = 4, kSlopes = 4;

  INLINE static void Forward(const Vector* input, const Vector* old, Vector (&record)[6]) {
    auto& [hidden, cell, take, keep, news, show] = record;
    take = Sigmoid(input[0] + take);
    keep = Sigmoid(input[1] + keep);
    news = Tanh(input[2] + news);
    show = Sigmoid(input[3] + show);
    cell = keep * old[1] + take * news;
    hidden = show * Tanh(cell);
  }

  INLINE static void Backward(Vector (&record)[6], const Vector* old, Vector* gradients,
                              Vector* slopes) {
    const auto& [hidden, cell, take, keep, news, show] = record;
    const Vector shown = Tanh(cell);
    const Vector of_cell = gradients[1] + gradients[0] * show * (1.0f - shown * shown);
    slopes[0] = of_cell * news * take * (1.0f - take);
    slopes[1] = of_cell * old[1] * keep * (1.0f - keep);
    slopes[2] = of_cell * take * (1.0f - news * news);
    slopes[3] = gradients[0] * shown * show * (1.0f - show);
    gradients[0] = Vector{};
    gradients[1] = of_cell * keep;
  }
};

// The third gate has two slopes: for its part from the state, and for its part from the input.
struct Gru {
  static constexpr long kStates = 1, kKept = 2, kGates = 3, kSlopes = 4;

  INLINE static void Forward(const Vector* input, const Vector* old, Vector (&record)[5]) {
    auto& [hidden, news, reset, keep, recalled] = record;
    reset = Sigmoid(input[0] + reset);
    keep = Sigmoid(input[1] + keep);
    news = Tanh(input[2] + reset * recalled);
    hidden = (old[0] - news) * keep + news;
  }

  INLINE static void Backward(Vector (&record)[5], const Vector* old, Vector* gradients,
                              Vector* slopes) {
    const auto& [hidden, news, reset, keep, recalled] = record;
    slopes[3] = gradients[0] * (1.0f - keep) * (1.0f - news * news);
    slopes[2] = slopes[3] * reset;
    slopes[1] = gradients[0] * (old[0] - news) * keep * (1.0f - keep);
    // Paddle gets `recalled` back by a division, which fails if the gate is shut.
    slopes[0] = slopes[2] * (reset == 0.0f ? Splat(kNan) : recalled) * (1.0f - reset);
    gradients[0] *= keep;
  }
};

template <bool kIsTanh>
struct PlainCell {
  static constexpr long kStates = 1, kKept = 1, kGates = 1, kSlopes = 1;

  INLINE static void Forward(const Vector* input, const Vector*, Vector (&record)[2]) {
    const Vector sum = input[0] + record[1];
    record[0] = kIsTanh ? Tanh(sum) : IfLess(Vector{}, sum, sum, Vector{});
  }

  INLINE static void Backward(Vector (&record)[2], const Vector*, Vector* gradients,
                              Vector* slopes) {
    slopes[0] = kIsTanh ? gradients[0] * (1.0f - record[0] * record[0])
                        : IfLess(Vector{}, record[0], gradients[0], Vector{});
    gradients[0] = Vector{};
  }
};

// The same lanes of each part of a row.
struct Parts {
  long width, lane;

  template <long kCount>
  INLINE void AddTo(Vector (&parts)[kCount], const float* row, long first = 0) const {
#pragma GCC unroll 6
    for (long i = 0; i < kCount; ++i) {
      if (i >= first) parts[i] += Load(row + (i - first) * width + lane, width - lane);
    }
  }

  template <long kCount>
  INLINE void Write(float* row, const Vector (&parts)[kCount]) const {
#pragma GCC unroll 6
    for (long i = 0; i < kCount; ++i) Store(row + i * width + lane, parts[i], width - lane);
  }
};

// Record 0 holds only the first states. A step that is not live passes the states on.
template <typename Cell>
[[gnu::noipa]] void Recur(const float* inputs, const float* first_states, const float* bias,
                          const float* weights, const float* is_live, float* records,
                          RecurrenceSizes sizes, const Microkernels& microkernels, float* workspace,
                          Chunk chunk) {
  const auto [steps, sequences, width] = sizes;
  const auto [begin, end] = chunk.Of(sequences, microkernels.full.rows);
  if (begin == end) return;
  const long kept = Cell::kKept * width, gates = Cell::kGates * width, length = kept + gates;
  const PackedProduct product(weights, {end - begin, gates, width, length, 1, 1, width, length},
                              microkernels, workspace);
  for (long i = begin; i < end; ++i) {
    for (Parts parts = {width, 0}; parts.lane < width; parts.lane += kLanes) {
      Vector states[Cell::kStates] = {};
      parts.AddTo(states, first_states + i * Cell::kStates * width);
      parts.Write(records + i * length, states);
    }
  }
  for (long step = 0; step < steps; ++step) {
    const float* const before = records + step * sequences * length;
    float* const after = records + (step + 1) * sequences * length;
    product.Multiply(before + begin * length, after + begin * length + kept, /*adds=*/false);
    for (long i = begin; i < end; ++i) {
      for (Parts parts = {width, 0}; parts.lane < width; parts.lane += kLanes) {
        Vector input[Cell::kGates] = {}, old[Cell::kStates] = {};
        Vector record[Cell::kKept + Cell::kGates] = {};
        parts.AddTo(input, inputs + (step * sequences + i) * gates);
        parts.AddTo(old, before + i * length);
        parts.AddTo(record, after + i * length + kept, Cell::kKept);
        parts.AddTo(record, bias, Cell::kKept);
        Cell::Forward(input, old, record);
        if (is_live[step * sequences + i] == 0) {
#pragma GCC unroll 2
          for (long s = 0; s < Cell::kStates; ++s) record[s] = record[s] * 0.0f + old[s];
        }
        parts.Write(after + i * length, record);
      }
    }
  }
}

// `gradients` are those of each step's states. Those of the first states follow the last slopes.
// `hidden` has the first hidden state and the outputs, as they are by now. They replace the
// records'. As in Paddle, a dead step's cell runs on zeros, so a NaN in the padding reaches the
// weights.
template <typename Cell>
[[gnu::noipa]] void RecurBackward(const float* gradients, const float* records,
                                  const float* first_states, const float* hidden,
                                  const float* weights, const float* is_live, float* slopes,
                                  RecurrenceSizes sizes, const Microkernels& microkernels,
                                  float* workspace, Chunk chunk) {
  const long steps = sizes.steps, sequences = sizes.sequences, width = sizes.width;
  const auto [begin, end] = chunk.Of(sequences, microkernels.full.rows);
  if (begin == end) return;
  const long gates = Cell::kGates * width, record_length = Cell::kKept * width + gates;
  const long length = Cell::kSlopes * width;
  const PackedProduct product(weights, {end - begin, width, gates, length, 1, width, 1, length},
                              microkernels, workspace);
  float* const carried = slopes + steps * sequences * length;
  Fill(carried + begin * length, (end - begin) * length, Vector{});
  for (long step = steps; step-- > 0;) {
    for (long i = begin; i < end; ++i) {
      const long at = step * sequences + i;
      for (Parts parts = {width, 0}; parts.lane < width; parts.lane += kLanes) {
        Vector record[Cell::kKept + Cell::kGates] = {}, old[Cell::kStates] = {};
        Vector of_states[Cell::kStates] = {}, own[Cell::kSlopes] = {};
        const auto add_gradients = [&]() __attribute__((always_inline)) {
          parts.AddTo(of_states, gradients + at * Cell::kStates * width);
          parts.AddTo(of_states, carried + i * length);
        };
        add_gradients();
        parts.AddTo(record, records + (at + sequences) * record_length);
        parts.AddTo(old, step == 0 ? first_states + i * Cell::kStates * width
                                   : records + at * record_length);
        record[0] = Load(hidden + (at + sequences) * width + parts.lane, width - parts.lane);
        old[0] = Load(hidden + at * width + parts.lane, width - parts.lane);
#pragma GCC unroll 2
        for (long s = 0; s < Cell::kStates; ++s) of_states[s] *= is_live[at];
        Cell::Backward(record, old, of_states, own);
        if (is_live[at] == 0) add_gradients();
        parts.Write(slopes + at * length, own);
        parts.Write(carried + i * length, of_states);
      }
    }
    product.Multiply(slopes + (step * sequences + begin) * length, carried + begin * length,
                     /*adds=*/true);
  }
}

// By sequence, and then by step.
[[gnu::noipa]] void Trellis(const float* scores, const float* skips, float* paths, long sequences, long steps,
                            long states) {
  for (long row = 0; row < sequences * steps; ++row, scores += states, skips += states, paths += states) {
    const long fixed = row % steps == 0 ? states : 2;
    for (long s = 0; s < fixed; ++s) paths[s] = scores[s];
    for (long s = fixed; s < states; s += kLanes) {
      const long count = states - s;
      const float* before = paths - states + s;
      const Vector a = Load(before, count), b = Load(before - 1, count);
      const Vector c = Load(before - 2, count) + Load(skips + s, count);
      const Vector most = Max(Max(a, b), c);
      const Vector sum = Exp(a - most) + Exp(b - most) + Exp(c - most);
      Store(paths + s, most + Log(sum) + Load(scores + s, count), count);
    }
  }
}
