#include "translator/simulator/facts/knowledge.h"

#include "sotd/v1/code.pb.h"
#include "sotd/v1/facts.pb.h"
#include "translator/simulator/exits.h"

namespace sotd::simulator {
namespace {

static_assert(static_cast<int>(Read::kDistinct) == v1::Read_MAX);

// Handles that the daemon makes up start here, far above the worker's.
constexpr Handle kFirstLocal = 1U << 31;

[[noreturn]] void Malformed(const std::string& what) {
  throw Abort{absl::InvalidArgumentError("the worker's answers " + what)};
}

}  // namespace

Knowledge::Knowledge(const bytecode::Dialect& dialect, Worker& worker, Memory& memory)
    : dialect_(&dialect), worker_(&worker), memory_(&memory) {}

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

const Constant* Knowledge::ConstantOf(Handle handle) {
  const Info& info = InfoOf(handle);
  if (info.interned == kNothing && info.type != kNothing) {
    // A long string comes without its text.
    const Constant* type = InfoOf(Canonical(info.type)).constant.get();
    const auto* named = type == nullptr ? nullptr : type->As<Constant::Named>();
    if (named != nullptr && (named->name == "str" || named->name == "bytes")) {
      Find(Read::kConstant, {handle});
    }
  }
  return InfoOf(Canonical(handle)).constant.get();
}

const Knowledge::Listing* Knowledge::ListingOf(Handle handle) {
  if (!InfoOf(handle).listing) Find(Read::kValues, {handle});
  return InfoOf(handle).listing.get();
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
  if (++round_trips_ > kMaxRoundTrips) {
    Refuse(Reason::kBudget, "more than " + std::to_string(kMaxRoundTrips) + " round trips");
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
  const auto checked = [&](Handle handle) {
    if (handle > remote_.size()) Malformed("hold a handle out of range");
    return handle;
  };
  for (const Handle type : answers.types()) InfoOf(checked(type));

  for (int i = 0; i < answers.constants_size(); ++i) {
    const Handle handle = checked(answers.constant_handles(i));
    const Handle interned = Intern(Constant::FromProto(answers.constants(i)));
    InfoOf(handle).interned = interned;
    InfoOf(interned).remote = handle;
  }
  for (int i = 0; i < answers.roots_size(); ++i) {
    results_[KeyOf(Read::kRoot, {}, Intern(Constant::Int(i)))] = checked(answers.roots(i));
  }
  for (int i = 0; i < answers.edges_size(); i += 4) {
    const auto read = static_cast<Read>(answers.edges(i + 1));
    const Handle object = checked(answers.edges(i));
    const Handle second = checked(answers.edges(i + 2));
    results_.try_emplace(read == Read::kField  ? KeyOf(read, {object, second}, kNothing)
                         : read == Read::kCall ? KeyOf(read, {second, object}, kNothing)
                                               : KeyOf(read, {object}, second),
                         checked(answers.edges(i + 3)));
  }
  for (const v1::Answers::Listing& listing : answers.listings()) {
    if (listing.keys_size() != 0 && listing.keys_size() != listing.values_size()) {
      Malformed("list keys without values");
    }
    Info& info = InfoOf(checked(listing.handle()));
    if (info.listing) continue;
    info.listing = std::make_unique<Listing>();
    info.has_only_text_keys = true;
    for (const Handle value : listing.values()) info.listing->values.push_back(checked(value));
    for (int i = 0; i < listing.keys_size(); ++i) {
      const Handle key = checked(listing.keys(i));
      info.listing->keys.push_back(key);
      const Constant* constant = InfoOf(Canonical(key)).constant.get();
      info.has_only_text_keys &= constant != nullptr && constant->Is<Constant::Str>();
      results_.try_emplace(KeyOf(Read::kItem, {listing.handle()}, key), listing.values(i));
    }
  }
  for (const v1::Answers::Names& names : answers.names()) {
    InfoOf(checked(names.handle())).names = names.names();
  }
  for (const v1::Answers::Varying& varying : answers.varying()) {
    InfoOf(checked(varying.handle()))
        .varying_axes.assign(varying.axes().begin(), varying.axes().end());
  }
  for (const std::string& bytes : answers.code()) {
    const Digest digest = AddCode(bytes);
    memory_->Put(Memory::Shelf::kCode, digest, bytes);
  }
}

Digest Knowledge::AddCode(const std::string& bytes) {
  Digest digest = DigestOf(bytes);
  code_bytes_.try_emplace(digest, bytes);
  return digest;
}

const bytecode::Function& Knowledge::CodeWithDigest(const Digest& digest) {
  if (const auto known = code_.find(digest); known != code_.end()) return *known->second;
  if (!code_bytes_.contains(digest)) {
    if (const auto stored = memory_->Find(Memory::Shelf::kCode, digest)) AddCode(*stored);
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
  std::optional<std::string> result = memory_->Find(Memory::Shelf::kInference, key);
  if (!result) {
    v1::Questions questions;
    questions.add_inferences(request);
    const v1::Answers answers = Exchange(questions);
    if (answers.inferences_size() != 1) Malformed("lack an inference");
    result = answers.inferences(0);
    memory_->Put(Memory::Shelf::kInference, key, *result);
  }
  return inferences_[request] = *result;
}

}  // namespace sotd::simulator
