#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

namespace sotd {
namespace v1 {
class Constant;
}

// An immutable Python value that means the same in every process; see constant.proto.
//
// Equality is that of guards, not Python's: 1, 1.0 and True differ, so do 0.0 and -0.0, and a NaN
// equals itself.
class Constant {
 public:
  struct None {};
  struct BigInt {
    std::string hex;
  };
  struct Complex {
    double real, imaginary;
  };
  struct Str {
    std::string utf8;
  };
  struct Bytes {
    std::string data;
  };
  struct Tuple {
    std::vector<Constant> items;
  };
  struct FrozenSet {
    std::vector<Constant> items;
  };
  struct Slice {
    std::vector<Constant> items;  // Start, stop and step.
  };
  struct Named {
    std::string name;
  };
  struct NestedCode {
    std::shared_ptr<const std::string> bytes;
    int first_line;
  };
  struct Original {
    int index;
  };
  using Kind = std::variant<None, bool, int64_t, BigInt, double, Complex, Str, Bytes, Tuple,
                            FrozenSet, Slice, Named, NestedCode, Original>;

  Constant();  // None.
  explicit Constant(Kind kind);
  // Out of line, since a variant of this size is slow to compile.
  Constant(const Constant&);
  Constant(Constant&&) noexcept;
  Constant& operator=(const Constant&);
  Constant& operator=(Constant&&) noexcept;
  ~Constant();

  static Constant Bool(bool value);
  static Constant Int(int64_t value);
  static Constant Float(double value);
  static Constant Text(std::string utf8);
  static Constant Name(std::string name);
  static Constant TupleOf(std::vector<Constant> items);

  static Constant FromProto(const v1::Constant& proto);
  void ToProto(v1::Constant* proto) const;

  const Kind& kind() const { return kind_; }
  template <typename T>
  const T* As() const {
    return std::get_if<T>(&kind_);
  }
  template <typename T>
  bool Is() const {
    return std::holds_alternative<T>(kind_);
  }

  // Bytes that are equal exactly when the constants are.
  std::string Key() const;
  // Close to Python's repr. For dumps and messages.
  std::string ToString() const;

  friend bool operator==(const Constant& a, const Constant& b) { return a.Key() == b.Key(); }

 private:
  void AppendKey(std::string& key) const;

  Kind kind_;
};

}  // namespace sotd
