#include "translator/ops/table.h"

#include <any>
#include <type_traits>
#include <typeinfo>
#include <vector>

#include "translator/ops/family.h"

namespace sotd::ops {
namespace {

// Hands a lowering what its type asks for.
template <typename Form, Lowering<Form>* kLowering>
Lowered Invoke(Site& site) {
  if constexpr (std::is_same_v<Form, forms::Unary>) {
    return kLowering(site.AsResult(0));
  } else if constexpr (std::is_same_v<Form, forms::None>) {
    return kLowering(site);
  } else {
    return kLowering(site, site.op.form.as<Form>());
  }
}

template <typename Form>
std::vector<std::string> Show(const std::any& attributes) {
  return forms::ShowFields(std::any_cast<const Form&>(attributes));
}

template <typename Form, Lowering<Form>* kLowering>
constexpr Definition Define(Kind kind, std::string_view name, SaveRule* saves, int traits,
                            Folding* fold) {
  constexpr auto kLower = Invoke<Form, kLowering>;
  if constexpr (std::is_empty_v<Form>) {
    return {{name, &typeid(void), nullptr}, kind, kLower, saves, traits, fold};
  } else {
    return {{name, &typeid(Form), Show<Form>}, kind, kLower, saves, traits, fold};
  }
}

constexpr Definition kDefinitions[] = {
#define OP(kind, name, form, lowering, saves, traits, folding, ...) \
  Define<forms::form, lowering>(Kind::kind, name, saves, traits, folding),
#define LEAF(...)
#include "translator/ops/table.inc"
#undef LEAF
#undef OP
};

}  // namespace

std::span<const Definition> Definitions() { return kDefinitions; }

}  // namespace sotd::ops
