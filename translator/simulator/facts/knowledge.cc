#include "translator/simulator/facts/knowledge.h"

#include <algorithm>

#include "sotd/v1/code.pb.h"
#include "sotd/v1/facts.pb.h"
#include "translator/simulator/exits.h"

namespace sotd::simulator {
namespace {

// Handles that the daemon makes up start here, far above the worker's.
constexpr Handle kFirstLocal = 1U << 31;

[[noreturn]] void Malformed(const std::string& what) {
  throw Abort{absl::InvalidArgumentError("the worker's answers " + what)};
}

}  // namespace

Knowledge::Knowledge(const bytecode::Dialect& dialect, Worker& worker, Memo& memo)
    : dialect_(&dialect), worker_(&worker), memo_(&memo) {}

Knowledge::Info& Knowledge::InfoOf(Handle handle) {
  std::deque<Info>& infos = handle >= kFirstLocal ? local_ : remote_;
  const size_t index = handle >= kFirstLocal ? handle - kFirstLocal : handle - 1;
  if (index >= infos.size()) Malformed("name an object that they never introduced");
  return infos[index];
}

Handle Knowledge::AddLocal(Info info) {
  local_.push_back(std::move(info));
  return kFirstLocal + local_.size() - 1;
}

Handle Knowledge::Intern(const Constant& constant) {
  Handle& handle = interned_[constant.Key()];
  if (handle == kNothing) {
    handle = AddLocal({.constant = std::make_unique<Constant>(constant)});
    local_.back().interned = handle;
  }
  return handle;
}

Handle Knowledge::Canonical(Handle handle) {
  if (handle == kNothing) return handle;
  const Handle interned = InfoOf(handle).interned;
  return interned == kNothing ? handle : interned;
}

bool Knowledge::HasType(Handle handle, std::initializer_list<std::string_view> names) {
  const Handle type = InfoOf(handle).type;
  const Constant* constant = type == kNothing ? nullptr : KnownConstantOf(type);
  const auto* named = constant == nullptr ? nullptr : constant->As<Constant::Named>();
  return named != nullptr && std::ranges::count(names, named->name) > 0;
}

const Constant* Knowledge::ConstantOf(Handle handle) {
  if (InfoOf(handle).interned == kNothing && HasType(handle, {"str", "bytes"})) {
    Find(Read::kConstant, {handle});
  }
  return KnownConstantOf(handle);
}

const Constant* Knowledge::KnownConstantOf(Handle handle) {
  return InfoOf(Canonical(handle)).constant.get();
}

const Knowledge::Listing* Knowledge::ListingOf(Handle handle) {
  const Info& info = InfoOf(handle);
  if (!info.listing) Find(Read::kValues, {handle});
  if (info.listing && !info.listing->keys.empty()) Find(Read::kKeys, {handle});
  return info.listing.get();
}

Handle Knowledge::Field(Handle object, const std::string& descriptor) {
  return Find(Read::kField, {object, Intern(Constant::Name(descriptor))});
}

const Constant* Knowledge::About(Handle object, const std::string& function) {
  const Handle answer = Find(Read::kCall, {Intern(Constant::Name(function)), object});
  return answer == kNothing ? nullptr : ConstantOf(answer);
}

const std::vector<Handle>& Knowledge::MroOf(Handle type) {
  const Listing* mro = ListingOf(Field(type, "type.__mro__"));
  if (mro == nullptr) Malformed("leave out the bases of a class");
  return mro->values;
}

Handles Knowledge::KeyOf(Read read, const Handles& operands, Handle key) {
  Handles packed = {static_cast<Handle>(read), Canonical(key)};
  for (const Handle operand : operands) packed.push_back(Canonical(operand));
  return packed;
}

std::optional<Handle> Knowledge::Recall(Read read, const Handles& operands, Handle key) {
  const auto known = results_.find(KeyOf(read, operands, key));
  return known == results_.end() ? std::nullopt : std::optional(known->second);
}

Handle Knowledge::Find(Read read, const Handles& operands, Handle key) {
  if (const auto known = Recall(read, operands, key)) return *known;
  std::optional<Handle> result = Derive(read, operands, key);
  if (!result) {
    const Handle answer = Ask(read, operands, key);
    result = Derive(read, operands, key).value_or(Recall(read, operands, key).value_or(answer));
  }
  return results_[KeyOf(read, operands, key)] = *result;
}

bool Knowledge::IsTrue(Read read, const Handles& operands) {
  return Canonical(Find(read, operands)) == Intern(Constant::Bool(true));
}

Handle Knowledge::Ask(Read read, const Handles& operands, Handle key) {
  v1::Questions questions;
  v1::Question& question = *questions.add_reads();
  question.set_read(static_cast<v1::Read>(read));
  if (key != kNothing) ConstantOf(key)->ToProto(question.mutable_key());
  for (const Handle operand : operands) {
    const Info& info = InfoOf(operand);
    const Handle remote = operand < kFirstLocal ? operand : info.remote;
    if (remote != kNothing) {
      question.add_operands()->set_handle(remote);
    } else if (info.constant) {
      info.constant->ToProto(question.add_operands()->mutable_constant());
    } else {
      return kNothing;
    }
  }
  const v1::Answers answers = Exchange(questions);
  if (answers.results_size() != 1) Malformed("do not match the questions");
  if (answers.results(0) >= kFirstLocal) Malformed("hold a handle out of range");
  return answers.results(0);
}

void Knowledge::CheckPresent() {
  if (absl::Status status = worker_->CheckPresent(); !status.ok()) throw Abort{std::move(status)};
}

v1::Answers Knowledge::Exchange(const v1::Questions& questions) {
  // The worker sends no string unasked, since it may be a secret. So it cannot avoid these round
  // trips by sending ahead, and they do not count against the limit.
  const bool asks_for_text = questions.reads_size() == 1 &&
                             static_cast<Read>(questions.reads(0).read()) == Read::kConstant;
  if (!asks_for_text && ++round_trips_ > round_trip_budget_) {
    Refuse(Reason::kBudget, "more than " + std::to_string(round_trip_budget_) + " round trips");
  }
  absl::StatusOr<v1::Answers> answers = worker_->Ask(questions);
  if (!answers.ok()) throw Abort{answers.status()};
  Absorb(*answers);
  return *std::move(answers);
}

void Knowledge::Absorb(const v1::Answers& answers) {
  if (answers.constants_size() != answers.constant_handles_size()) Malformed("lack a constant");
  if (answers.edges_size() % 4 != 0) Malformed("end in the middle of an edge");
  for (const Handle type : answers.types()) remote_.push_back({.type = type});
  for (const Handle type : answers.types()) InfoOf(Checked(type));

  for (int i = 0; i < answers.constants_size(); ++i) {
    const Handle handle = Checked(answers.constant_handles(i));
    const Handle interned = Intern(Constant::FromProto(answers.constants(i)));
    InfoOf(handle).interned = interned;
    InfoOf(interned).remote = handle;
  }
  for (int i = 0; i < answers.roots_size(); ++i) {
    results_[KeyOf(Read::kRoot, {}, Intern(Constant::Int(i)))] = Checked(answers.roots(i));
    roots_.push_back(answers.roots(i));
  }
  for (const v1::Answers::Break& each : answers.breaks()) {
    breaks_.reasons.insert(each.code());
    breaks_.sizes.insert(each.sizes().begin(), each.sizes().end());
    for (const v1::AxisOfRoot& learned : each.learned_axes())
      breaks_.learned_axes.emplace(learned.root(), learned.axis());
  }
  for (int i = 0; i < answers.edges_size(); i += 4) {
    const auto read = static_cast<Read>(answers.edges(i + 1));
    const Handle object = Checked(answers.edges(i));
    const Handle second = Checked(answers.edges(i + 2));
    if (read == Read::kMeta)
      round_trip_budget_ = std::min(round_trip_budget_ + 1, kMostGrowth * kMaxRoundTrips);
    results_.try_emplace(read == Read::kField  ? KeyOf(read, {object, second}, kNothing)
                         : read == Read::kCall ? KeyOf(read, {second, object}, kNothing)
                                               : KeyOf(read, {object}, second),
                         Checked(answers.edges(i + 3)));
  }
  for (const v1::Answers::Listing& listing : answers.listings()) AbsorbListing(listing);
  for (const v1::Answers::Names& names : answers.names()) {
    InfoOf(Checked(names.handle())).names = names.names();
  }
  for (const v1::Answers::Varying& varying : answers.varying()) {
    InfoOf(Checked(varying.handle()))
        .varying_axes.assign(varying.axes().begin(), varying.axes().end());
  }
  for (const std::string& bytes : answers.code()) {
    const Digest digest = AddCode(bytes);
    memo_->Put(Memo::Shelf::kCode, digest, bytes);
  }
}

void Knowledge::AbsorbListing(const v1::Answers::Listing& listing) {
  if (listing.keys_size() != 0 && listing.keys_size() != listing.values_size()) {
    Malformed("list keys without values");
  }
  if (listing.key_digests_size() != 0 && listing.key_digests_size() != listing.keys_size()) {
    Malformed("list digests without keys");
  }
  Info& info = InfoOf(Checked(listing.handle()));
  if (info.listing) return;
  info.listing = std::make_unique<Listing>();
  info.has_only_text_keys = info.has_only_int_keys = true;
  for (const Handle value : listing.values()) info.listing->values.push_back(Checked(value));
  for (int i = 0; i < listing.keys_size(); ++i) {
    const Handle key = Checked(listing.keys(i));
    info.listing->keys.push_back(key);
    info.has_only_text_keys &= HasType(key, {"str", "bytes"});
    info.has_only_int_keys &= HasType(key, {"int"});
    if (listing.key_digests_size() != 0 && listing.key_digests(i) != 0) {
      info.items_by_digest[listing.key_digests(i)] = listing.values(i);
    } else {
      results_.try_emplace(KeyOf(Read::kItem, {listing.handle()}, key), listing.values(i));
    }
  }
}

Handle Knowledge::Checked(Handle handle) const {
  if (handle > remote_.size()) Malformed("hold a handle out of range");
  return handle;
}

Digest Knowledge::AddCode(const std::string& bytes) {
  Digest digest = DigestOf(bytes);
  code_bytes_.try_emplace(digest, bytes);
  return digest;
}

const bytecode::Function& Knowledge::CodeWithDigest(const Digest& digest) {
  if (const auto known = code_.find(digest); known != code_.end()) return *known->second;
  if (!code_bytes_.contains(digest)) {
    if (const auto stored = memo_->Find(Memo::Shelf::kCode, digest)) AddCode(*stored);
  }
  if (!code_bytes_.contains(digest)) {
    v1::Questions questions;
    questions.add_code_digests(digest);
    Exchange(questions);
  }
  const auto bytes = code_bytes_.find(digest);
  v1::Code code;
  if (bytes == code_bytes_.end() || !code.ParseFromString(bytes->second)) {
    Malformed("lack the code of a digest");
  }
  absl::StatusOr<bytecode::Function> function = bytecode::Decode(*dialect_, code);
  if (!function.ok()) Refuse(Reason::kUnsupportedCode, std::string(function.status().message()));
  return *(code_[digest] = std::make_unique<bytecode::Function>(*std::move(function)));
}

std::string Knowledge::Infer(const std::string& request) {
  if (const auto known = inferences_.find(request); known != inferences_.end()) {
    return known->second;
  }
  const Digest key = DigestOf(request);
  std::optional<std::string> result = memo_->Find(Memo::Shelf::kInference, key);
  if (!result) {
    v1::Questions questions;
    questions.add_inferences(request);
    const v1::Answers answers = Exchange(questions);
    if (answers.inferences_size() != 1) Malformed("lack an inference");
    result = answers.inferences(0);
    memo_->Put(Memo::Shelf::kInference, key, *result);
  }
  return inferences_[request] = *result;
}

}  // namespace sotd::simulator
