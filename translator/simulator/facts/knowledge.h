#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "base/constant.h"
#include "base/digest.h"
#include "translator/bytecode/function.h"
#include "translator/simulator/exits.h"
#include "translator/simulator/facts/fact.h"
#include "translator/simulator/sources.h"

namespace sotd::v1 {
class Answers_Listing;
}

namespace sotd::simulator {

using Handles = absl::InlinedVector<Handle, 6>;

// All that the worker has said during one translation. It asks only for what it cannot work out.
//
// Nothing here is guarded. Facts is the way to learn what a result will depend on.
class Knowledge {
 public:
  struct Listing {
    std::vector<Handle> keys;
    std::vector<Handle> values;
  };

  // What is known of the breaks that lead to this continuation, merged; see Answers.Break.
  struct Breaks {
    std::set<std::string, std::less<>> reasons;
    std::set<int64_t> sizes;
    std::set<std::pair<size_t, int>> learned_axes;  // With their roots.
  };

  Knowledge(const bytecode::Dialect& dialect, Worker& worker, Memo& memo);

  // kNothing if the read finds nothing. `key` is the handle of a constant.
  Handle Find(Read read, const Handles& operands, Handle key = kNothing);

  bool IsTrue(Read read, const Handles& operands);

  // Equal constants get one handle.
  Handle Intern(const Constant& constant);
  // Null unless the object is a constant. The pointer lives as long as the Knowledge. This makes
  // the worker send a string's text, which may be a secret, so call it only on values that are
  // used.
  const Constant* ConstantOf(Handle handle);
  // As ConstantOf, but never asks: null for a string whose text the worker has not sent.
  const Constant* KnownConstantOf(Handle handle);
  // Of a container, with the texts of its keys. Null if it is too large to list.
  const Listing* ListingOf(Handle handle);
  Handle Field(Handle object, const std::string& descriptor);
  // A class and its bases.
  const std::vector<Handle>& MroOf(Handle type);

  // Whether its type is exactly one of those named.
  bool HasType(Handle handle, std::initializer_list<std::string_view> names);

  const std::vector<Handle>& roots() const { return roots_; }
  const Breaks& breaks() const { return breaks_; }
  const std::vector<uint32_t>& VaryingAxesOf(Handle tensor) { return InfoOf(tensor).varying_axes; }
  // The result of the client's helper `function` on an object that never changes. Null if that is
  // no constant.
  const Constant* About(Handle object, const std::string& function);

  const bytecode::Dialect& dialect() const { return *dialect_; }
  const bytecode::Function& CodeWithDigest(const Digest& digest);
  Digest AddCode(const std::string& bytes);
  std::string Infer(const std::string& request);
  // Ends the simulation if the worker has left.
  void CheckPresent();

 private:
  struct Info {
    Handle type = kNothing;
    std::unique_ptr<const Constant> constant;
    Handle interned = kNothing;  // For a constant, what Intern gives.
    Handle remote = kNothing;    // For an interned constant, an equal object of the worker's.
    std::unique_ptr<Listing> listing;
    bool has_only_text_keys = false;
    bool has_only_int_keys = false;
    absl::flat_hash_map<uint64_t, Handle> items_by_digest;  // Those whose keys are withheld.
    std::string names;                                      // See Answers.Names.
    std::vector<uint32_t> varying_axes;
  };

  Info& InfoOf(Handle handle);
  Handle AddLocal(Info info);
  Handle Canonical(Handle handle);
  Handles KeyOf(Read read, const Handles& operands, Handle key);
  std::optional<Handle> Recall(Read read, const Handles& operands, Handle key);
  Handle Ask(Read read, const Handles& operands, Handle key);
  v1::Answers Exchange(const v1::Questions& questions);
  void Absorb(const v1::Answers& answers);
  void AbsorbListing(const v1::Answers_Listing& listing);
  Handle Checked(Handle handle) const;

  // In derivation.cc.
  std::optional<Handle> Derive(Read read, const Handles& operands, Handle key);
  std::optional<Handle> DeriveFromListing(Read read, Handle container, Handle key);
  std::optional<Handle> DeriveFromKeys(Handle table, Handle key);
  std::optional<Handle> DeriveFromOperand(Handle table, Handle key);
  Handle KeysOf(Handle table);
  std::optional<Handle> DeriveLookup(Handle type, Handle name);
  std::optional<Handle> DeriveCall(const Handles& operands);
  const Listing* RecallMro(Handle type);
  Handle LocalTuple(const std::vector<Handle>& items);

  const bytecode::Dialect* dialect_;
  Worker* worker_;
  Memo* memo_;
  int round_trips_ = 0;
  int round_trip_budget_ = kMaxRoundTrips;
  std::vector<Handle> roots_;
  Breaks breaks_;
  std::deque<Info> remote_;
  std::deque<Info> local_;
  absl::flat_hash_map<std::string, Handle> interned_;
  absl::flat_hash_map<Handles, Handle> results_;
  absl::flat_hash_map<Digest, std::string> code_bytes_;
  absl::flat_hash_map<Digest, std::unique_ptr<bytecode::Function>> code_;
  absl::flat_hash_map<std::string, std::string> inferences_;
};

}  // namespace sotd::simulator
