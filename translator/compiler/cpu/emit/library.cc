#include "translator/compiler/cpu/emit/library.h"

#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/substitute.h"
#include "translator/compiler/cpu/emit/routines.h"
#include "translator/compiler/cpu/emit/sections.h"
#include "translator/compiler/cpu/machine.h"
#include "translator/compiler/cpu/microkernels.h"
#include "translator/compiler/cpu/tuning.h"

namespace sotd::compiler {
namespace {

// An explicit instantiation, of a function whose parameters need not be spelled again.
std::string Instance(const std::string& function) {
  return absl::Substitute("template decltype($0) $0;\n", function);
}

// Any other is compiled with the kernel that calls it.
std::string UsualDepthwiseInstances(const std::string& prefix) {
  std::string text;
  for (const int taps : {3, 5}) {
    for (const int stride : {1, 2}) {
      for (int neighbours = 1; neighbours <= kMostNeighbours; ++neighbours) {
        absl::SubstituteAndAppend(
            &text,
            "$0template void DepthwiseByLines<$1, $2, $3>(const float*, const "
            "float*, float*, const WindowSizes&, long, const Epilogue&);\n",
            prefix, taps, stride, neighbours);
      }
    }
  }
  return text;
}

std::string MicrokernelInstances(const char* arithmetic, const Target& target) {
  std::set<std::pair<int64_t, int64_t>> tiles;
  for (const int64_t rows : kMicroTileRows) {
    for (const int64_t vectors : kMicroTileVectors) {
      if (FitsRegisters(rows, vectors, target))
        tiles.insert({{rows, vectors}, {FewerRowsThan(rows), vectors}});
    }
  }
  std::string text;
  for (const auto& [rows, vectors] : tiles)
    text += Instance(absl::Substitute("MultiplyStrips<$0, $1, $2>", rows, vectors, arithmetic));
  return text;
}

std::string RecurrenceInstances() {
  std::string text;
  for (const Cell cell : {Cell::kLstm, Cell::kGru, Cell::kTanh, Cell::kRelu}) {
    const auto [kept, slopes] = WidthsOf(cell);
    absl::SubstituteAndAppend(&text, "static_assert($0::kKept == $1 && $0::kSlopes == $2);\n",
                              NameInLibrary(cell), kept, slopes);
    for (const char* pass : {"Recur", "RecurBackward"})
      text += Instance(absl::StrCat(pass, "<", NameInLibrary(cell), ">"));
  }
  return text;
}

std::string WinogradInstances() {
  std::string text;
  for (const char* pass : {"ConvolveByWinograd", "WinogradWeightGradient"})
    text += Instance(absl::StrCat(pass, "<2>")) + Instance(absl::StrCat(pass, "<3>"));
  return text;
}

std::string TextOf(const LibraryText::Files& files) {
  std::string text;
  for (const std::string_view file : files) text += file;
  return text;
}

std::string SharedPart() {
  std::string text;
#define SOTD_STATE(name, value) absl::StrAppend(&text, "constexpr long " #name " = ", name, ";\n");
  SOTD_LIBRARY_CONSTANTS(SOTD_STATE)
#undef SOTD_STATE
  return text + TextOf(TextOfLibrary().shared);
}

// Empty if the `code` is.
std::string PartOf(DType precision, const std::string& code, const Target& target) {
  if (code.empty()) return "";
  const bool is_double = precision == DType::kFloat64;
  const LibraryText::Part& part = is_double ? TextOfLibrary().doubles : TextOfLibrary().floats;
  return absl::Substitute(
      "namespace $0s {\nusing Real = $0;\n#define LANES $1\n$2$3$4#undef LANES\n}\n",
      is_double ? "double" : "float", LanesOf(target, precision), TextOf(part.core),
      TextOf(SectionsFor(code, part.sections)), code);
}

}  // namespace

std::string SourceOfKernels(std::span<const KernelSource> kernels, const Target& target) {
  std::string floats;
  std::string doubles;
  for (const KernelSource& kernel : kernels)
    (kernel.precision == DType::kFloat64 ? doubles : floats) += kernel.definition;
  if (floats.find("DepthwiseByLines") != std::string::npos)
    floats.insert(0, UsualDepthwiseInstances("extern "));
  return SharedPart() + PartOf(DType::kFloat32, floats, target) +
         PartOf(DType::kFloat64, doubles, target);
}

std::string SourceOfRoutines(const Target& target) {
  const std::string doubles =
      TextOf(TextOfLibrary().routines) + MicrokernelInstances("PlainArithmetic", target);
  std::string floats = doubles + TextOf(TextOfLibrary().float_routines) + RecurrenceInstances() +
                       WinogradInstances() + UsualDepthwiseInstances("");
  if (target.rounds_products) floats += MicrokernelInstances("Bfloat16Arithmetic", target);
  return SharedPart() + PartOf(DType::kFloat32, floats, target) +
         PartOf(DType::kFloat64, doubles, target);
}

}  // namespace sotd::compiler
