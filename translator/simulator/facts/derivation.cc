// Reads that follow from what the worker has said already. Each saves a round trip.

#include <algorithm>

#include "absl/container/flat_hash_set.h"
#include "translator/simulator/facts/evaluation.h"
#include "translator/simulator/facts/knowledge.h"

namespace sotd::simulator {
namespace {

// See Answers.Listing.key_digests. Zero for what is no string.
uint64_t DigestOfKey(const Constant& key) {
  const auto* text = key.As<Constant::Str>();
  const auto* bytes = key.As<Constant::Bytes>();
  if (text == nullptr && bytes == nullptr) return 0;
  const Digest digest = DigestOf(text != nullptr ? "s" + text->utf8 : "b" + bytes->data);
  uint64_t number = 0;
  for (int i = 7; i >= 0; --i) number = number << 8 | static_cast<uint8_t>(digest[i]);
  return number;
}

}  // namespace

std::optional<Handle> Knowledge::Derive(Read read, const Handles& operands, Handle key) {
  switch (read) {
    case Read::kType: {
      const Info& info = InfoOf(operands[0]);
      if (info.type != kNothing) return info.type;
      if (info.remote != kNothing) return InfoOf(info.remote).type;
      const char* name = info.constant ? TypeNameOf(*info.constant) : "tuple";
      return name == nullptr ? std::nullopt : std::optional(Intern(Constant::Name(name)));
    }
    case Read::kLookup:
      return DeriveLookup(operands[0], key);
    case Read::kItem:
      if (operands.size() > 1) return DeriveFromOperand(operands[0], operands[1]);
      [[fallthrough]];
    case Read::kLength:
    case Read::kKeys:
    case Read::kValues:
      return DeriveFromListing(read, operands[0], key);
    case Read::kCall:
      return key == kNothing ? DeriveCall(operands) : std::nullopt;
    case Read::kSubtype: {
      const Listing* mro = RecallMro(operands[0]);
      if (mro == nullptr) return std::nullopt;
      return Intern(Constant::Bool(std::ranges::any_of(
          mro->values, [&](Handle base) { return Canonical(base) == Canonical(operands[1]); })));
    }
    case Read::kDistinct: {
      absl::flat_hash_set<Handle> seen;
      for (const Handle operand : operands) {
        // Equal constants may still be two objects, unless they are named or singletons.
        const Constant* constant = KnownConstantOf(operand);
        seen.insert(constant != nullptr && IsSingleton(*constant) ? Canonical(operand) : operand);
      }
      return Intern(Constant::Bool(seen.size() == operands.size()));
    }
    default:
      return std::nullopt;
  }
}

std::optional<Handle> Knowledge::DeriveFromListing(Read read, Handle container, Handle key) {
  const Info& info = InfoOf(container);
  if (read == Read::kItem && !info.listing && !info.names.empty()) {
    const auto* name = ConstantOf(key)->As<Constant::Str>();
    if (name != nullptr && info.names.find('\n' + name->utf8 + '\n') == std::string::npos)
      return kNothing;
    return Recall(read, {container}, key);
  }
  if (const Constant* constant = KnownConstantOf(container);
      !info.listing && constant != nullptr && constant->Is<Constant::Tuple>()) {
    auto items = std::make_unique<Listing>();
    for (const Constant& item : constant->As<Constant::Tuple>()->items)
      items->values.push_back(Intern(item));
    InfoOf(container).listing = std::move(items);
  }
  if (!info.listing) return std::nullopt;
  const Listing& listing = *info.listing;
  const auto size = static_cast<int64_t>(listing.values.size());
  if (read == Read::kLength) return Intern(Constant::Int(size));
  if (read == Read::kValues) return LocalTuple(listing.values);
  if (read == Read::kKeys) return KeysOf(container);
  if (size == 0) return kNothing;
  if (!listing.keys.empty()) return DeriveFromKeys(container, key);
  const int64_t* index = ConstantOf(key)->As<int64_t>();
  if (index == nullptr || *index < -size || *index >= size) return kNothing;
  return listing.values[*index < 0 ? *index + size : *index];
}

std::optional<Handle> Knowledge::DeriveFromKeys(Handle table, Handle key) {
  if (const auto present = Recall(Read::kItem, {table}, key)) return present;
  const Info& info = InfoOf(table);
  const Constant& wanted = *ConstantOf(key);
  if (!info.items_by_digest.empty()) {
    const auto item = info.items_by_digest.find(DigestOfKey(wanted));
    if (item != info.items_by_digest.end()) return item->second;
  }
  // Other keys may equal a constant that they do not look like, as True equals 1.
  const bool is_absent =
      info.has_only_text_keys || (info.has_only_int_keys && wanted.Is<int64_t>());
  return is_absent ? std::optional(kNothing) : std::nullopt;
}

std::optional<Handle> Knowledge::DeriveFromOperand(Handle table, Handle key) {
  if (KnownConstantOf(key) != nullptr) return Find(Read::kItem, {table}, Canonical(key));
  const Listing* listing = InfoOf(table).listing.get();
  if (listing == nullptr) return std::nullopt;
  const auto found = std::ranges::find(listing->keys, key);
  if (found == listing->keys.end()) return std::nullopt;
  return listing->values[found - listing->keys.begin()];
}

Handle Knowledge::KeysOf(Handle table) {
  const std::vector<Handle>& handles = InfoOf(table).listing->keys;
  const auto is_withheld = [&](Handle key) {
    return KnownConstantOf(key) == nullptr && HasType(key, {"str", "bytes", "tuple"});
  };
  if (std::ranges::any_of(handles, is_withheld)) Ask(Read::kKeys, {table}, kNothing);
  std::vector<Constant> keys;
  for (const Handle key : handles) {
    const Constant* constant = ConstantOf(key);
    if (constant == nullptr) return LocalTuple(handles);
    keys.push_back(*constant);
  }
  return Intern(Constant::TupleOf(std::move(keys)));
}

Handle Knowledge::LocalTuple(const std::vector<Handle>& items) {
  return AddLocal({.listing = std::make_unique<Listing>(Listing{.values = items})});
}

const Knowledge::Listing* Knowledge::RecallMro(Handle type) {
  const auto mro = Recall(Read::kField, {type, Intern(Constant::Name("type.__mro__"))}, kNothing);
  return mro && *mro != kNothing ? InfoOf(*mro).listing.get() : nullptr;
}

std::optional<Handle> Knowledge::DeriveLookup(Handle type, Handle name) {
  const Listing* mro = RecallMro(type);
  if (mro == nullptr) return std::nullopt;
  for (const Handle base : mro->values) {
    const std::optional<Handle> dict = Recall(Read::kDict, {base}, kNothing);
    if (!dict || *dict == kNothing) return std::nullopt;
    const std::optional<Handle> found = DeriveFromListing(Read::kItem, *dict, name);
    if (found != kNothing) return found;
  }
  return kNothing;
}

std::optional<Handle> Knowledge::DeriveCall(const Handles& operands) {
  std::vector<const Constant*> constants;
  for (const Handle operand : operands) {
    constants.push_back(KnownConstantOf(operand));
    if (constants.back() == nullptr) return std::nullopt;
  }
  const auto* callee = constants[0]->As<Constant::Named>();
  if (callee == nullptr) return std::nullopt;
  const std::optional<Constant> result = Evaluate(callee->name, std::span(constants).subspan(1));
  return result ? std::optional(Intern(*result)) : std::nullopt;
}

}  // namespace sotd::simulator
