#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "sotd/v1/plan.pb.h"
#include "translator/compiler/cpu/emit/library.h"
#include "translator/compiler/ir/size_expressions.h"
#include "translator/sir/meta.h"

namespace sotd::compiler {

// The text of a kernel, apart from the addresses and numbers of one call.
class KernelText {
 public:
  explicit KernelText(SizeExpressions& expressions) : expressions_(&expressions) {}

  // Each returns the name of a new parameter.
  std::string Pointer(const v1::Address& address, std::string_view element_type);
  std::string Number(const Size& value);
  std::string Numbers(const Shape& values);  // With commas between them.
  std::string Bits(int64_t bits);
  // A pointer to memory that this chunk of the work has to itself.
  std::string Workspace(const Size& bytes, std::string_view element_type);
  std::string BitsOfRealInput(uint32_t slot);

  // Lets threads divide the kernel, if `work` may be worth it. The text must then do only its
  // `chunk`. The unit of work is a simple op on one element.
  bool Parallelize(const Size& work);
  // From now on that is always so, since the text is inside a loop that has a `chunk` of its own.
  void KeepToChunks() { keeps_to_chunks_ = true; }

  void Line(std::string_view text);
  // `head {`, and the matching brace.
  void Open(std::string_view head);
  void Close(size_t levels = 1);

 private:
  friend class Module;

  // The value of each number parameter, or nothing for one that the worker passes in each call.
  using Literals = std::vector<std::optional<int64_t>>;

  std::string Passed(compiler::Number number);

  SizeExpressions* expressions_;
  std::vector<v1::Address> addresses_;
  std::vector<std::string> element_types_;
  Literals numbers_;
  Dims expression_numbers_;
  Size workspace_bytes_;
  Size most_chunks_;
  bool keeps_to_chunks_ = false;
  std::string body_;
  size_t depth_ = 1;
};

// The kernels of a plan. Those that differ only in their numbers are compiled once, and a number
// that all their calls agree on is a constant.
class Module {
 public:
  // `precision` is the dtype of the kernel's vectors. Until Finish, the call has a digest of the
  // text for its symbol, and all of its literals.
  void Add(const KernelText& text, v1::Kernel* call, sir::DType precision = sir::DType::kFloat32);
  // Gives the calls of the plan their entry points, and returns those in the order of first use.
  std::vector<KernelSource> Finish(v1::Plan& plan) const;

 private:
  struct Body {
    std::vector<std::string> element_types;
    std::string text;
    sir::DType precision;
    KernelText::Literals numbers;  // Of its first call.
    std::vector<bool> varies;      // For each of those that is set: whether another call differs.
  };

  static KernelSource Define(const Body& body);

  std::map<std::string, Body> bodies_;  // By their digests.
};

}  // namespace sotd::compiler
