#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "base/constant.h"
#include "translator/bytecode/function.h"

namespace sotd::bytecode {

// Writes new code that suits any dialect. Mistakes surface in Finish.
//
//   Builder code(dialect, "f", {"x"});
//   code.LoadConst(Constant::Name("len"));
//   code.BeginCall();
//   code.LoadLocal(0);
//   code.Call(1);
//   code.Emit(Opcode::kReturn);
//   return std::move(code).Finish();
class Builder {
 public:
  struct Label {
    int id;
  };

  // A plain function whose positional parameters take the first slots.
  Builder(const Dialect& dialect, std::string name, const std::vector<std::string>& parameters);
  // Keeps all of `outline` but its instructions.
  explicit Builder(Function outline);

  // Returns the new slot. The function must have no cell or free slots.
  int AddLocal(std::string name);
  // These return an index, the same one for equal values.
  int AddConstant(const Constant& value);
  int AddName(std::string_view name);

  // These hold for the instructions that follow. At first: the first line, and no handler.
  void SetPosition(std::optional<Position> position) { position_ = position; }
  // The `target` of a handler is the id of a label.
  void SetHandler(std::optional<Handler> handler) { handler_ = handler; }

  // Any instruction, as instruction.h describes it: Emit(Opcode::kBuildTuple, 3).
  void Emit(Opcode opcode, int arg = 0, int second = 0);
  // Its `target` is the id of a label. Its position and handler are replaced.
  void Emit(Instruction instruction);

  void LoadConst(const Constant& value) { Emit(Opcode::kLoadConst, AddConstant(value)); }
  void LoadLocal(int slot) { Emit(Opcode::kLoadLocal, slot); }
  void StoreLocal(int slot) { Emit(Opcode::kStoreLocal, slot); }
  void LoadAttr(std::string_view name) { Emit(Opcode::kLoadAttr, AddName(name)); }

  // Makes the top value the callable of a Call or CallStar, whose arguments come next.
  void BeginCall();
  // `count` includes the arguments that `keywords` name, which come last.
  void Call(int count, std::vector<std::string> keywords = {});
  void CallStar(bool has_mapping);
  // Turns the top value into two call slots, as kLoadMethod would leave them.
  void AddNullToCallable();

  Label NewLabel();
  void Bind(Label label);
  void Jump(Label label);
  void JumpIf(Condition condition, Label label);

  // Assembles and verifies.
  absl::StatusOr<v1::Code> Finish() &&;

 private:
  bool CallsTakeNull() const;

  Function function_;
  absl::flat_hash_map<std::string, int> constant_indices_;
  absl::flat_hash_map<std::string, int> name_indices_;
  std::vector<int> labels_;
  int last_bound_ = 0;  // The latest instruction that has a label.
  std::optional<Position> position_ = Position{};
  std::optional<Handler> handler_;
};

}  // namespace sotd::bytecode
