#pragma once

// What the optimizers' ops share. Each makes an *update*: side writes to a parameter and to its
// state, which move no version and which autograd does not record. A *merged* op takes lists, and
// makes an update for each parameter.
//
// A rule lists the *slots* of an update, which become its operands. A *step* is the arithmetic: it
// gets a term for each slot, in that order, and assigns the new contents to those that it writes.

#include <any>
#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string_view>
#include <vector>

#include "translator/ops/shapes.h"
#include "translator/ops/site.h"

namespace sotd::ops {

struct Slot {
  enum class Role : uint8_t {
    kState,      // A tensor of the parameter's shape, which is written.
    kGradient,   // The same, but it is only read, and may be sparse.
    kPower,      // A tensor of one element, which is written.
    kScalar,     // The same, but it is only read.
    kAnyScalar,  // The same again, of a dtype that Paddle converts.
    kPair,       // A tensor of two elements.
    kSkip,       // A bool tensor. Where it is true, nothing changes.
    kNumber,
  };

  std::string_view name;
  Role role;
  bool is_used = true;  // Otherwise the kernel ignores it, and its operand is absent.
};

inline bool IsMerged(const Context& call) { return call.argument("param").is_sequence(); }

// The part of an argument that is meant for one parameter of a merged op. None if a list is short.
Argument ItemFor(const Argument& argument, size_t parameter);

// The whole rule of an op, whose results are the named arguments. All take "param" and "master".
Outcome UpdateRule(Context& call, std::initializer_list<Slot> slots,
                   std::initializer_list<std::string_view> results, std::any attributes = {});
// The same, where `slots` has a list for each parameter.
Outcome UpdatesRule(Context& call, const std::vector<std::vector<Slot>>& slots,
                    std::initializer_list<std::string_view> results, std::any attributes);

// A step sees floats, and those of one element at rank 0.
template <size_t kSlots>
using Update = std::array<Term, kSlots>;

inline bool IsGiven(Term slot) { return slot.builder != nullptr; }

// The rows that an update changes if its gradient is sparse. A step then sees only those, and the
// gradient is zero in any that it lacks.
enum class Reach : uint8_t { kAllRows, kGivenRows };

// Move the terms of the update whose operands start at `first` from the site, and back to it.
void LoadUpdate(const Site& site, Reach reach, size_t first, std::span<Term> update);
void StoreUpdate(Site& site, Reach reach, size_t first, std::span<const Term> update);

template <size_t kSlots, typename... Options>
Terms LowerUpdates(Site& site, Reach reach, void (*step)(Update<kSlots>&, Options...),
                   Options... options) {
  for (size_t first = 0; first < site.operands.size(); first += kSlots) {
    Update<kSlots> update;
    LoadUpdate(site, reach, first, update);
    step(update, options...);
    StoreUpdate(site, reach, first, update);
  }
  return {};
}

// The next value of an exponential moving average of x, and of its square.
inline Term Averaged(Term average, Term keep, Term x) { return keep * average + (1.0 - keep) * x; }
inline Term AveragedSquare(Term average, Term keep, Term x) {
  return keep * average + (1.0 - keep) * x * x;
}

// The element at that position, counted through all axes, at rank 0.
inline Term ElementOf(Term x, int64_t position) {
  return Reshape(Slice(Reshape(x, {CountOf(x.shape())}), 0, position, 1), {});
}

}  // namespace sotd::ops
