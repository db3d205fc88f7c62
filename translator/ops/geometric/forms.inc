// ---- geometric/

enum class Aggregate : uint8_t { kSum, kMean, kMax, kMin };
template <>
inline constexpr auto kSpellings<Aggregate> = std::array{"SUM", "MEAN", "MAX", "MIN"};

enum class Message : uint8_t { kAdd, kMultiply };
template <>
inline constexpr auto kSpellings<Message> = std::array{"ADD", "MUL"};

struct Aggregation {
  Aggregate aggregate;
  SOTD_FIELDS(aggregate)
};

struct Messages {
  Message message;
  SOTD_FIELDS(message)
};

struct AggregatedMessages {
  Message message;
  Aggregate aggregate;
  SOTD_FIELDS(message, aggregate)
};
