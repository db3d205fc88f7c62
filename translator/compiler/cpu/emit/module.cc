#include "translator/compiler/cpu/emit/module.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "translator/compiler/cpu/machine.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {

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
  const std::string key =
      absl::StrCat(sir::ByteCount(precision), absl::StrJoin(text.element_types_, ","),
                   text.numbers_.size(), text.body_);
  const auto [index, is_new_body] = body_indices_.try_emplace(key, bodies_.size());
  if (is_new_body) bodies_.push_back({text.element_types_, text.body_, precision});
  const auto [entry_point, is_new] =
      bodies_[index->second].entry_points.try_emplace(text.numbers_, entry_point_count_);
  if (is_new) ++entry_point_count_;
  call->set_symbol(absl::StrCat("kernel", entry_point->second));
  call->mutable_operands()->Add(text.addresses_.begin(), text.addresses_.end());
  call->mutable_numbers()->Add(text.expression_numbers_.begin(), text.expression_numbers_.end());
  call->set_workspace_bytes(text.expressions_->Of(text.workspace_bytes_));
  call->set_most_chunks(text.expressions_->Of(text.most_chunks_));
}

std::string Module::Define(const Body& body, size_t index) {
  std::vector<std::string> parameters = {"char* __restrict workspace", "Chunk chunk"};
  std::vector<std::string> pointers;
  for (size_t i = 0; i < body.element_types.size(); ++i) {
    parameters.push_back(absl::StrCat(body.element_types[i], "* __restrict p", i));
    pointers.push_back(absl::StrCat("(", body.element_types[i], "*)p[", i, "]"));
  }
  const KernelText::Literals& first = body.entry_points.begin()->first;
  std::vector<size_t> varying;
  std::vector<std::string> constants;
  for (size_t i = 0; i < first.size(); ++i) {
    const std::optional<int64_t> literal = first[i];
    if (literal && std::ranges::all_of(body.entry_points,
                                       [&](const auto& e) { return e.first[i] == literal; })) {
      constants.push_back(absl::StrCat("n", i, " = ", *literal));
    } else {
      varying.push_back(i);
      parameters.push_back(absl::StrCat("long n", i));
    }
  }
  std::string source = absl::StrCat("\n[[gnu::noipa]] static bool Body", index, "(",
                                    absl::StrJoin(parameters, ", "), ") {\n");
  if (!constants.empty()) {
    absl::StrAppend(&source, "  constexpr long ", absl::StrJoin(constants, ", "), ";\n");
  }
  absl::StrAppend(&source, body.text, "  return true;\n}\n");
  for (const auto& [numbers, entry_point] : body.entry_points) {
    std::vector<std::string> arguments = pointers;
    size_t passed = pointers.size();
    for (const size_t i : varying) {
      const std::optional<int64_t> literal = numbers[i];
      arguments.push_back(literal ? absl::StrCat(*literal)
                                  : absl::StrCat("(long)p[", passed++, "]"));
    }
    absl::StrAppend(&source, "ENTRY_POINT(kernel", entry_point, ") { return Body", index,
                    "(workspace, {chunk, chunks}, ", absl::StrJoin(arguments, ", "), "); }\n");
  }
  return source;
}

std::string Module::Source(const Target& target) const {
  std::string source;
#define SOTD_STATE(name, value) \
  absl::StrAppend(&source, "constexpr long " #name " = ", name, ";\n");
  SOTD_LIBRARY_CONSTANTS(SOTD_STATE)
#undef SOTD_STATE
  source.append(SharedLibrarySource());
  for (const auto& [precision, real] :
       {std::pair(DType::kFloat32, "float"), std::pair(DType::kFloat64, "double")}) {
    std::string kernels;
    for (size_t index = 0; index < bodies_.size(); ++index) {
      if (bodies_[index].precision == precision) kernels += Define(bodies_[index], index);
    }
    if (kernels.empty()) continue;
    absl::StrAppend(&source, "namespace ", real, "s {\nusing Real = ", real, ";\n#define LANES ",
                    LanesOf(target, precision), "\n", std::string(LibrarySource(precision)),
                    kernels, "#undef LANES\n}\n");
  }
  return source;
}

}  // namespace sotd::compiler
