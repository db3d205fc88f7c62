#include "client_py/native/facts/pinning/survey.h"

#include <algorithm>
#include <iterator>
#include <string_view>

#include "client_py/native/facts/pinning/evidence.h"
#include "client_py/native/plan/tensors.h"

namespace sotd::native {
namespace {

uint64_t Mix(uint64_t hash, uint64_t word) {
  return (hash ^ (hash >> 32) ^ word) * 0x9E3779B97F4A7C15;
}

uint64_t MixAddress(uint64_t hash, const void* address) {
  return Mix(hash, reinterpret_cast<uintptr_t>(address));
}

std::optional<EntryPin> EntryOf(PyObject* dict, PyObject* name) {
  if (!PyDict_Check(dict) || !PyUnicode_CheckExact(name)) return std::nullopt;
  PyObject* key = nullptr;
  PyObject* value = nullptr;
  for (Py_ssize_t next = 0; PyDict_Next(dict, &next, &key, &value) != 0;) {
    if (key == name || (PyUnicode_CheckExact(key) && PyUnicode_Compare(key, name) == 0)) {
      return EntryPin{dict, next - 1, Ref::Borrow(key), value};
    }
  }
  return std::nullopt;
}

std::optional<RootPin::Part> PartOfMethod(PyObject* descriptor) {
  if (!Py_IS_TYPE(descriptor, &PyMemberDescr_Type) || PyDescr_TYPE(descriptor) != &PyMethod_Type) {
    return std::nullopt;
  }
  if (PyUnicode_CompareWithASCIIString(PyDescr_NAME(descriptor), "__self__") == 0) {
    return RootPin::Part::kSelf;
  }
  const bool is_function =
      PyUnicode_CompareWithASCIIString(PyDescr_NAME(descriptor), "__func__") == 0;
  return is_function ? std::optional(RootPin::Part::kFunction) : std::nullopt;
}

bool IsLiteral(const Guards::Node& node) {
  return node.read == Read::kConstant && node.operand_count == 0;
}

// Whether the read may have made its result, which nothing else would then keep alive.
bool MayBeNew(Read read, PyObject* value) {
  return read == Read::kLength || (read == Read::kCall && !PyModule_Check(value)) ||
         (read == Read::kField && PyUnicode_CheckExact(value));
}

// Each node is pinned just before it is checked, so the pins show the state in which it passed,
// whatever other threads do while some other node runs Python.
class Surveyor {
 public:
  Surveyor(Guards& guards, Objects roots, bool loosens)
      : guards_(&guards), roots_(roots), loosens_(loosens), recent_words_(kRecentWords) {
    survey_.values.reserve(guards.size());
  }

  bool Visit(size_t index, NodeProfile& profile) {
    const Guards::Node& node = guards_->node(index);
    operands_.clear();
    for (const uint32_t operand : guards_->OperandsOf(node)) operands_.push_back(ValueOf(operand));
    bool is_pinned = Propose(node, profile.granularity);
    if (is_pinned && loosens_ && profile.pin_hash != 0 && profile.pin_hash != PinHash()) {
      const bool tries_entry =
          profile.granularity == Granularity::kFields && node.read == Read::kItem;
      profile.granularity = tries_entry ? Granularity::kEntry : Granularity::kNone;
      is_pinned = Propose(node, profile.granularity);
    }
    profile.pin_hash = is_pinned ? PinHash() : 0;
    survey_.is_pinned.push_back(is_pinned);
    if (!guards_->CheckOne(index, roots_, survey_.values)) return false;
    if (is_pinned) Accept(node, survey_.values.back());
    return true;
  }

  Survey Finish() && { return std::move(survey_); }

 private:
  using Granularity = NodeProfile::Granularity;
  using Test = Guards::Test;

  static constexpr size_t kRecentWords = 1024;

  PyObject* ValueOf(size_t index) const { return survey_.values[index].get(); }
  const Guards::Node& OperandOf(const Guards::Node& node, size_t position) const {
    return guards_->node(guards_->OperandsOf(node)[position]);
  }

  // Finds the node's pins, if it can have any.
  bool Propose(const Guards::Node& node, Granularity granularity) {
    fields_.clear();
    words_.clear();
    kept_.clear();
    entry_.reset();
    root_.reset();
    if (granularity == Granularity::kNone) return false;
    if (node.test == Test::kSame && !survey_.is_pinned[node.same_as]) return false;
    if (ProposeRoot(node)) return true;
    const auto is_pinned = [&](uint32_t operand) { return survey_.is_pinned[operand]; };
    if (!std::ranges::all_of(guards_->OperandsOf(node), is_pinned)) return false;
    const bool has_fields = granularity == Granularity::kFields && !MayLag(node) && Locate(node);
    if (!has_fields && !ProposeEntry(node)) return false;
    for (const void* field : fields_) words_.push_back(WordPin::Around(field));
    return true;
  }

  bool ProposeEntry(const Guards::Node& node) {
    fields_.clear();
    if (node.read != Read::kItem || !LocateClassOf(operands_[0], fields_)) return false;
    entry_ = EntryOf(operands_[0], KeyOfItem(operands_, node.key));
    if (entry_ && operands_.size() > 1) kept_.push_back(Ref::Borrow(operands_[1]));
    return entry_.has_value();
  }

  bool ProposeRoot(const Guards::Node& node) {
    if (node.read == Read::kRoot) {
      RootPin pin = {static_cast<size_t>(AsInt(node.key)), RootPin::Part::kWhole};
      pin.object = pin.Find(roots_);
      // These seldom come twice.
      if (pin.object == nullptr || PyMethod_Check(pin.object) ||
          (HasShim() && TheShim().IsTensor(pin.object))) {
        return false;
      }
      root_ = pin;
    } else if (node.read == Read::kField && OperandOf(node, 0).read == Read::kRoot &&
               IsLiteral(OperandOf(node, 1))) {
      const std::optional<RootPin::Part> part = PartOfMethod(operands_[1]);
      if (!part || !PyMethod_Check(operands_[0])) return false;
      root_ = {static_cast<size_t>(AsInt(OperandOf(node, 0).key)), *part};
      root_->object = root_->Find(roots_);
    }
    return root_.has_value();
  }

  bool Locate(const Guards::Node& node) {
    switch (node.read) {
      case Read::kDigest:  // Code never changes, and it is kept.
        return node.test == Test::kEquals && node.last_match.get() == operands_[0];
      case Read::kKeys:  // To keep other keys would lengthen their lives.
        if (node.test != Test::kEquals) return false;
        break;
      case Read::kMeta:
        if (!node.last_meta || !node.last_meta->Matches(operands_[0])) return false;
        break;
      case Read::kField:  // These find the very same descriptor, and not only its address.
        if (!IsLiteral(OperandOf(node, 1)) && OperandOf(node, 1).read != Read::kLookup)
          return false;
        break;
      case Read::kCall:
        if (!IsLiteral(OperandOf(node, 0))) return false;
        break;
      default:
        break;
    }
    return LocateEvidence(node.read, operands_, node.key, fields_, kept_);
  }

  // Whether the node's value could be freed before its dict's version changes. A constant is kept.
  bool MayLag(const Guards::Node& node) const {
    if (!kInstanceDictVersionsLag || node.read != Read::kItem || !PyDict_CheckExact(operands_[0]) ||
        node.test == Test::kAbsent || node.test == Test::kEquals) {
      return false;
    }
    const Guards::Node& dict = OperandOf(node, 0);
    if (dict.read != Read::kDict && dict.read != Read::kField) return true;
    PyObject* owner = ValueOf(guards_->OperandsOf(dict)[0]);
    if (dict.read == Read::kField) return !PyFunction_Check(owner);
    return HasManagedDict(Py_TYPE(owner)) && Py_TYPE(owner)->tp_setattro == PyObject_GenericSetAttr;
  }

  uint32_t PinHash() const {
    uint64_t hash = root_ ? MixAddress(1, root_->object) : 0;
    if (entry_)
      hash = MixAddress(Mix(MixAddress(hash, entry_->key.get()), entry_->position), entry_->value);
    for (const WordPin& word : words_) hash = Mix(hash, word.value);
    return (hash >> 32) | 1;
  }

  void Accept(const Guards::Node& node, const Ref& value) {
    if (root_) survey_.pins.Add(*root_);
    for (const WordPin& word : words_) {
      WordPin& recent = recent_words_[(MixAddress(0, word.address) >> 32) % kRecentWords];
      if (std::exchange(recent, word) != word) survey_.pins.Add(word);
    }
    if (entry_) survey_.pins.Add(*std::move(entry_));
    if (node.read == Read::kDigest) survey_.kept.push_back(Ref::Borrow(operands_[0]));
    if (value && (node.test == Test::kEquals || MayBeNew(node.read, value.get()))) {
      survey_.kept.push_back(value);
    }
    std::ranges::move(kept_, std::back_inserter(survey_.kept));
  }

  Guards* guards_;
  Objects roots_;
  bool loosens_;
  Survey survey_;
  std::vector<WordPin> recent_words_;  // By a hash of the address. Many nodes share their words.

  // Of the node in hand.
  std::vector<PyObject*> operands_;
  Fields fields_;
  std::vector<WordPin> words_;
  std::vector<Ref> kept_;
  std::optional<EntryPin> entry_;
  std::optional<RootPin> root_;
};

}  // namespace

std::optional<Survey> Survey::Take(Guards& guards, Objects roots,
                                   std::vector<NodeProfile>& profiles, bool loosens) {
  Surveyor surveyor(guards, roots, loosens);
  for (size_t index = 0; index < guards.size(); ++index) {
    if (!surveyor.Visit(index, profiles[index])) return std::nullopt;
  }
  return std::move(surveyor).Finish();
}

}  // namespace sotd::native
