#include "translator/compiler/cpu/emit/module.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "base/digest.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

constexpr size_t kSymbolDigits = 32;

void ForEachCall(v1::Program& program, absl::FunctionRef<void(v1::Kernel&)> visit) {
  for (v1::Task& task : *program.mutable_tasks()) {
    if (task.has_kernel()) visit(*task.mutable_kernel());
    if (task.has_repeat()) ForEachCall(*task.mutable_repeat()->mutable_body(), visit);
  }
}

void ForEachCall(v1::Plan& plan, absl::FunctionRef<void(v1::Kernel&)> visit) {
  for (v1::Step& step : *plan.mutable_steps()) {
    if (step.has_region()) {
      for (v1::Region::Constant& constant : *step.mutable_region()->mutable_constants())
        ForEachCall(*constant.mutable_program(), visit);
      ForEachCall(*step.mutable_region()->mutable_forward(), visit);
    } else if (step.backward().has_program()) {
      ForEachCall(*step.mutable_backward()->mutable_program(), visit);
    }
  }
}

}  // namespace

std::string KernelText::Pointer(const v1::Address& address, std::string_view element_type) {
  // Pointers are `restrict`, so memory that is both read and written must have just one.
  for (size_t i = 0; i < addresses_.size(); ++i) {
    const v1::Address& other = addresses_[i];
    if (other.has_argument() != address.has_argument() || other.argument() != address.argument() ||
        other.offset() != address.offset()) {
      continue;
    }
    if (!element_type.starts_with("const ")) element_types_[i] = element_type;
    return absl::StrCat("p", i);
  }
  addresses_.push_back(address);
  element_types_.emplace_back(element_type);
  return absl::StrCat("p", addresses_.size() - 1);
}

std::string KernelText::Number(const Size& value) {
  return value.is_constant() ? Bits(value.hint()) : Passed(expressions_->Of(value));
}

std::string KernelText::Numbers(const Shape& values) {
  std::vector<std::string> names;
  for (const Size& value : values) names.push_back(Number(value));
  return absl::StrJoin(names, ", ");
}

std::string KernelText::Bits(int64_t bits) {
  numbers_.emplace_back(bits);
  return absl::StrCat("n", numbers_.size() - 1);
}

std::string KernelText::BitsOfRealInput(uint32_t slot) {
  return Passed(expressions_->RealInput(slot));
}

std::string KernelText::Workspace(const Size& bytes, std::string_view element_type) {
  const Size offset = std::exchange(workspace_bytes_, workspace_bytes_ + bytes);
  return absl::StrCat("(", std::string(element_type), "*)(workspace + ", Number(offset), ")");
}

bool KernelText::Parallelize(const Size& work) {
  const Size chunks = work / kWorkPerThread;
  if (keeps_to_chunks_) {
    most_chunks_ = most_chunks_ + chunks;
    return true;
  }
  if (chunks.is_constant() && chunks.hint() < 2) return false;
  most_chunks_ = chunks;
  return true;
}

std::string KernelText::Passed(compiler::Number number) {
  expression_numbers_.push_back(number);
  numbers_.emplace_back();
  return absl::StrCat("n", numbers_.size() - 1);
}

void KernelText::Line(std::string_view text) { body_.append(2 * depth_, ' ').append(text) += '\n'; }

void KernelText::Open(std::string_view head) {
  Line(std::string(head) + " {");
  ++depth_;
}

void KernelText::Close(size_t levels) {
  for (; levels > 0; --levels) {
    --depth_;
    Line("}");
  }
}

void Module::Add(const KernelText& text, v1::Kernel* call, sir::DType precision) {
  std::string key =
      absl::StrCat(sir::ByteCount(precision), absl::StrJoin(text.element_types_, ","));
  for (const std::optional<int64_t> literal : text.numbers_) {
    key += literal ? '=' : '?';
    if (literal) call->add_literals(*literal);
  }
  call->set_symbol(Hex(DigestOf(key + text.body_)));
  auto known = bodies_.find(call->symbol());
  if (known == bodies_.end()) {
    Body body = {text.element_types_, text.body_, precision, text.numbers_,
                 std::vector<bool>(text.numbers_.size())};
    known = bodies_.emplace(call->symbol(), std::move(body)).first;
  }
  Body& body = known->second;
  for (size_t i = 0; i < body.numbers.size(); ++i) {
    if (text.numbers_[i] != body.numbers[i]) body.varies[i] = true;
  }
  call->mutable_operands()->Add(text.addresses_.begin(), text.addresses_.end());
  call->mutable_numbers()->Add(text.expression_numbers_.begin(), text.expression_numbers_.end());
  call->set_workspace_bytes(text.expressions_->Of(text.workspace_bytes_));
  call->set_most_chunks(text.expressions_->Of(text.most_chunks_));
}

KernelSource Module::Define(const Body& body) {
  std::string members;
  std::string text = "  Chunk chunk = {chunk_index, chunk_count};\n";
  const auto take = [&](std::string_view type, const std::string& name) {
    absl::StrAppend(&members, std::string(type), " ", name, "; ");
    absl::SubstituteAndAppend(&text, "  const auto $0 = operands->$0;\n", name);
  };
  for (size_t i = 0; i < body.element_types.size(); ++i)
    take(body.element_types[i] + "* __restrict", absl::StrCat("p", i));
  for (size_t i = 0; i < body.numbers.size(); ++i) {
    if (!body.numbers[i]) take("long", absl::StrCat("n", i));
  }
  std::vector<std::string> constants;
  for (size_t i = 0; i < body.numbers.size(); ++i) {
    if (body.varies[i]) {
      take("long", absl::StrCat("n", i));
    } else if (const std::optional<int64_t> literal = body.numbers[i]) {
      constants.push_back(absl::StrCat("n", i, " = ", *literal));
    }
  }
  if (!constants.empty())
    absl::StrAppend(&text, "  constexpr long ", absl::StrJoin(constants, ", "), ";\n");
  text += body.text;
  const std::string name =
      Hex(DigestOf(absl::StrCat(sir::ByteCount(body.precision), members, text)))
          .substr(0, kSymbolDigits);
  return {"kernel_" + name, body.precision,
          absl::Substitute("\nstruct Operands_$0 { $1};\nKERNEL($0) {\n$2  return true;\n}\n", name,
                           members, text)};
}

std::vector<KernelSource> Module::Finish(v1::Plan& plan) const {
  std::vector<KernelSource> kernels;
  std::map<const Body*, std::string> symbols;
  // Two bodies come to one function if a number varies in one and is no literal in the other.
  std::set<std::string> defined;
  ForEachCall(plan, [&](v1::Kernel& call) {
    const Body& body = bodies_.at(call.symbol());
    std::string& symbol = symbols[&body];
    if (symbol.empty()) {
      KernelSource kernel = Define(body);
      symbol = kernel.symbol;
      if (defined.insert(symbol).second) kernels.push_back(std::move(kernel));
    }
    call.set_symbol(symbol);
    const auto literals = std::exchange(*call.mutable_literals(), {});
    auto literal = literals.begin();
    for (size_t i = 0; i < body.numbers.size(); ++i) {
      if (body.varies[i]) call.add_literals(*literal);
      if (body.numbers[i]) ++literal;
    }
  });
  return kernels;
}

}  // namespace sotd::compiler
