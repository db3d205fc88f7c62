#include "translator/simulator/objects/heap.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "translator/simulator/facts/evaluation.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/table.h"

namespace sotd::simulator {

namespace {

void RefuseIfLearned(Value value) {
  if (std::holds_alternative<LearnedInt>(value->storage))
    Refuse(Reason::kShapeFromData, "Python uses a size that depends on data");
}

}  // namespace

Nesting::Nesting(int& depth, int limit) : depth_(&depth) {
  if (depth >= limit) Refuse(Reason::kBudget, absl::StrCat("nested deeper than ", limit));
  ++depth;
}

void Heap::Spend(int64_t ticks) {
  if (ticks > budget_ - ticks_) {
    Refuse(Reason::kBudget, absl::StrCat("more than ", budget_, " steps"));
  }
  constexpr int64_t kTicksPerPresenceCheck = 1 << 14;
  if (ticks_ % kTicksPerPresenceCheck + ticks >= kTicksPerPresenceCheck)
    facts().unguarded().CheckPresent();
  ticks_ += ticks;
}

Value Heap::Allocate(Storage storage, Value type) {
  Object& object = objects_.emplace_back();
  object.storage = std::move(storage);
  object.type = type;
  object.created_at = safepoint_;
  return &object;
}

Value Heap::New(Value type, Storage storage) { return Allocate(std::move(storage), Open(type)); }

Value Heap::Named(std::string_view name) {
  const auto known = singletons_.find(absl::string_view(name.data(), name.size()));
  if (known != singletons_.end()) return known->second;
  return singletons_[std::string(name)] = Allocate(Constant::Name(std::string(name)), nullptr);
}

Value Heap::Make(const Constant& constant) {
  const auto make_all = [&](const std::vector<Constant>& constants) {
    Spend(std::ssize(constants));
    Values items;
    for (const Constant& item : constants) items.push_back(Make(item));
    return items;
  };
  if (const auto* named = constant.As<Constant::Named>()) return Named(named->name);
  if (IsSingleton(constant)) {
    Value& singleton = singletons_[constant.Key()];
    if (singleton == nullptr) singleton = Allocate(constant, nullptr);
    return singleton;
  }
  if (const auto* tuple = constant.As<Constant::Tuple>()) return Tuple(make_all(tuple->items));
  if (const auto* slice = constant.As<Constant::Slice>()) {
    const Values bounds = make_all(slice->items);
    return Slice(bounds[0], bounds[1], bounds[2]);
  }
  if (const auto* set = constant.As<Constant::FrozenSet>()) {
    const Value result = Set();
    for (const Value item : make_all(set->items)) Insert(*this, result, item, Bool(true));
    result->type = Named("frozenset");
    TableOf(*this, result).history = {.is_known = false};
    return result;
  }
  // Charging for length makes the budget bound memory too.
  if (const auto* text = constant.As<Constant::Str>()) Spend(std::ssize(text->utf8) / 64);
  if (const auto* bytes = constant.As<Constant::Bytes>()) Spend(std::ssize(bytes->data) / 64);
  if (const auto* integer = constant.As<Constant::BigInt>()) Spend(std::ssize(integer->hex) / 64);
  return Allocate(constant, nullptr);
}

Value Heap::Record(std::string_view type,
                   std::initializer_list<std::pair<const char*, Value>> fields) {
  const Value record = New(Named(type));
  for (const auto& [name, value] : fields) {
    record->fields.push_back({Named(std::string(type) + "." + name), value, nullptr});
  }
  return record;
}

Value Heap::Tuple(Values items) { return New(Named("tuple"), Sequence{std::move(items)}); }

Value Heap::Slice(Value start, Value stop, Value step) {
  return Record("slice", {{"start", start}, {"stop", stop}, {"step", step}});
}

Value Heap::List(Values items) {
  return New(Named("list"), Sequence{.items = std::move(items), .is_mutable = true});
}

Value Heap::Dict() { return New(Named("dict"), std::make_unique<Table>()); }

Value Heap::Set() { return New(Named("set"), std::make_unique<Table>(Table{.is_set = true})); }

Value Heap::FromFact(Fact fact) {
  Value& value = by_node_[fact.node];
  if (value == nullptr) {
    value = Allocate(Unopened{}, nullptr);
    value->source = fact;
  }
  return value;
}

Value Heap::NewSymbol(Fact fact) {
  const Value symbol = Allocate(SymbolFor(fact), nullptr);
  symbol->source = fact;
  return symbol;
}

void Heap::ExpectToVary(Value value) {
  if (value->same != nullptr || !std::holds_alternative<Unopened>(value->storage)) return;
  const Constant* number = facts_->unguarded().ConstantOf(value->source->handle);
  if (number == nullptr || (!number->Is<int64_t>() && !number->Is<double>())) return;
  facts_->NoteSymbol(*value->source);
  value->storage = SymbolFor(*value->source);
}

Symbol Heap::SymbolFor(Fact fact) {
  const Constant* hint = facts_->unguarded().ConstantOf(fact.handle);
  const std::optional<Fact> type = facts_->Follow(Read::kType, {fact});
  if (hint == nullptr || !type) Refuse(Reason::kNativeCall, "a result that is no constant");
  facts_->Specialize(*type);
  return {*hint};
}

std::optional<Fact> Heap::Locate(Value value) {
  if (value->same != nullptr) value = value->same;
  if (value->source) return value->source;
  if (const auto* constant = std::get_if<Constant>(&value->storage); constant && !value->type) {
    return facts_->Literal(*constant);
  }
  if (const auto* code = std::get_if<Code>(&value->storage)) {
    const std::optional<Fact> parent = Locate(code->parent);
    const Fact descriptor = facts_->Literal(Constant::Name("code.co_consts"));
    const Fact constants =
        facts_->FollowUnasked(Read::kField, {parent.value_or(Fact{}), descriptor});
    return facts_->FollowUnasked(Read::kItem, {constants}, Constant::Int(code->index));
  }
  return std::nullopt;
}

Value Heap::Open(Value value) {
  if (value == nullptr) Refuse(Reason::kUnsupportedCode, "a NULL is used as a value");
  if (std::holds_alternative<Reading>(value->storage))
    throw Interrupt{Reason::kTensorData, "", value->created_at};
  if (const auto* unknown = std::get_if<Unknowable>(&value->storage)) {
    if (unknown->address_of != nullptr)
      throw Interrupt{Reason::kIdentity, "id()", value->created_at};
    if (value->type == Named("Tensor"))
      throw Interrupt{Reason::kUnsupportedOp, "the workspace of an op", value->created_at};
    throw Interrupt{Reason::kHashing, "the order of a set", value->created_at};
  }
  if (value->same == nullptr && std::holds_alternative<Unopened>(value->storage)) {
    if (const Constant* constant = facts_->unguarded().ConstantOf(value->source->handle)) {
      OpenConstant(value, *constant);
    } else {
      OpenInstance(value);
    }
  }
  return value->same == nullptr ? value : value->same;
}

void Heap::OpenConstant(Value value, const Constant& constant) {
  const Fact fact = *value->source;
  if (facts_->history().HasVaried(facts_->PathOf(fact), constant)) {
    facts_->NoteSymbol(fact);
    value->storage = SymbolFor(fact);
    return;
  }
  facts_->Specialize(fact);
  const Value made = Make(constant);
  if (IsSingleton(constant) || made->type != nullptr) {
    value->same = made;
  } else {
    value->storage = constant;
  }
}

void Heap::OpenInstance(Value value) {
  const Nesting nesting(opening_depth_);
  const Fact fact = *value->source;
  if (const auto known = by_handle_.find(fact.handle); known != by_handle_.end()) {
    facts_->RequireSame(fact, *known->second->source);
    value->same = known->second;
    return;
  }
  value->type = Open(FromFact(facts_->Follow(Read::kType, {fact})));
  value->storage = StorageFor(value);
  // Whether two equal tuples are one object is an accident, so their identity is not guarded.
  if (value->type == Named("tuple")) return;
  by_handle_[fact.handle] = value;
  // Each read of a gradient makes a new object. Without these, the guard on the rest can be pinned.
  if (!facts_->IsResultOf(fact, "Tensor._grad_ivar")) opened_.push_back(value);
}

Storage Heap::StorageFor(Value value) {
  if (IsNumpyScalar(NameOf(value->type))) {
    const Fact callee = facts_->Literal(Constant::Name("numpy.generic.item"));
    if (const Value number = FromFact(facts_->Follow(Read::kCall, {callee, *value->source})))
      return Wrapped{number};
  }
  const std::string& base = NativeBaseOf(*this, value->type);
  if (base == "list" || base == "tuple") {
    return Sequence{.is_mutable = base == "list", .is_loaded = false};
  }
  if (base == "collections.deque")
    return Sequence{.is_mutable = true, .is_deque = true, .is_loaded = false};
  if (base == "dict" || base == "set" || base == "frozenset") {
    return std::make_unique<Table>(Table{.is_set = base != "dict", .is_loaded = false});
  }
  if (base == "Tensor") {
    budget_ = std::min(budget_ + kTicksPerTensor, kMostGrowth * kMaxTicks);
    return Tensor{};
  }
  if (base == "int" || base == "float" || base == "str") {
    const char* exact = base == "int"   ? "int.__int__"
                        : base == "str" ? "str.__str__"
                                        : "float.conjugate";
    const Fact callee = facts_->Literal(Constant::Name(exact));
    if (const auto copy = facts_->Follow(Read::kCall, {callee, *value->source})) {
      return facts_->Specialize(*copy);
    }
  }
  return Plain{};
}

Table* Heap::AsTable(Value value) {
  const auto* table = As<std::unique_ptr<Table>>(value);
  return table == nullptr ? nullptr : table->get();
}

Value Heap::TypeOf(Value value) {
  value = Open(value);
  if (value->type != nullptr) return value->type;
  const auto* symbol = std::get_if<Symbol>(&value->storage);
  const Constant& constant = symbol != nullptr ? symbol->hint : std::get<Constant>(value->storage);
  if (const char* name = simulator::TypeNameOf(constant)) return Named(name);
  // The type of a named native object cannot change, so it needs no guard.
  Knowledge& knowledge = facts_->unguarded();
  const Handle type = knowledge.Find(Read::kType, {knowledge.Intern(constant)});
  if (type == kNothing) Refuse(Reason::kNativeCall, constant.ToString());
  if (const Constant* name = knowledge.ConstantOf(type)) return Make(*name);
  return Open(FromFact(facts_->Follow(Read::kType, {facts_->Literal(constant)})));
}

const std::string& Heap::NameOf(Value value) {
  static const std::string& nameless = *new std::string;
  const Constant* constant = As<Constant>(value);
  const auto* named = constant == nullptr ? nullptr : constant->As<Constant::Named>();
  return named == nullptr ? nameless : named->name;
}

bool Heap::IsScalar(Value value) {
  RefuseIfLearned(Open(value));
  return Open(value)->type == nullptr && NameOf(value).empty();
}

const Constant* Heap::ConstantOf(Value value) {
  value = Open(value);
  RefuseIfLearned(value);
  if (std::holds_alternative<Symbol>(value->storage)) return &facts_->Specialize(*value->source);
  if (const auto* wrapped = std::get_if<Wrapped>(&value->storage)) {
    return IsNumpyScalar(NameOf(value->type)) ? nullptr : ConstantOf(wrapped->number);
  }
  return std::get_if<Constant>(&value->storage);
}

bool Heap::Is(Value a, Value b) {
  if (a == nullptr || a->same != nullptr || !a->source) a = Open(a);
  if (b == nullptr || b->same != nullptr || !b->source) b = Open(b);
  if (a == b) return true;
  const auto is_singleton = [](Value value) {
    const auto* constant = std::get_if<Constant>(&value->storage);
    return constant != nullptr && value->type == nullptr && IsSingleton(*constant);
  };
  if (is_singleton(a)) std::swap(a, b);
  if (is_singleton(b)) {
    if (!a->source) return false;
    // The guard on an open object's type already tells it from None, True and False. A named
    // constant may be a class, which has the same type as a Python class.
    const bool is_open = !std::holds_alternative<Unopened>(a->storage);
    if (is_open && NameOf(b).empty() && !std::holds_alternative<Symbol>(a->storage)) return false;
    if (std::holds_alternative<Symbol>(a->storage) && !std::get<Constant>(b->storage).Is<bool>()) {
      return false;
    }
  } else if (!a->source || !b->source) {
    // The simulation made one of them, so they differ, unless Python may reuse an equal object.
    const auto may_be_shared = [&](Value value) {
      return Open(value)->type == nullptr || Open(value)->type == Named("tuple") ||
             Open(value)->type == Named("frozenset") || Open(value)->type == Named("code") ||
             As<Computed>(value) != nullptr || As<Wrapped>(value) != nullptr ||
             As<LearnedInt>(value) != nullptr;
    };
    if (!may_be_shared(a->source ? b : a) || TypeOf(a) != TypeOf(b)) return false;
    if (IsScalar(a) && *ConstantOf(a) != *ConstantOf(b)) return false;
    Refuse(Reason::kIdentity, "`is` on equal values");
  } else if (std::holds_alternative<Symbol>(a->storage) ||
             std::holds_alternative<Symbol>(b->storage)) {
    Refuse(Reason::kIdentity, "`is` on numbers that vary");
  }
  return !facts_->Holds(Read::kDistinct, {*Locate(a), *Locate(b)});
}

Field& Heap::FieldOf(Value object, Value descriptor) {
  const auto known = std::ranges::find(object->fields, descriptor, &Field::descriptor);
  if (known != object->fields.end()) return *known;
  Value value = nullptr;
  if (object->source || object->type == nullptr) {
    value = FromFact(facts_->Follow(Read::kField, {*Locate(object), *Locate(descriptor)}));
  }
  return object->fields.emplace_back(Field{descriptor, value, value});
}

Value Heap::GetField(Value object, Value descriptor) {
  object = Open(object);
  descriptor = Open(descriptor);
  if (!object->source && object->type != nullptr && !NameOf(descriptor).empty() &&
      std::ranges::find(object->fields, descriptor, &Field::descriptor) == object->fields.end()) {
    Refuse(Reason::kNativeCall, NameOf(descriptor));
  }
  return FieldOf(object, descriptor).value;
}

void Heap::SetField(Value object, Value descriptor, Value value) {
  object = Open(object);
  Field& field = FieldOf(object, Open(descriptor));
  if (std::exchange(field.value, value) == field.original && value != field.original)
    NoteRelease(field.original);
  NoteWrite(object);
}

Value Heap::DictOf(Value object) {
  object = Open(object);
  if (object->dict != nullptr) return object->dict;
  const Value type = TypeOf(object);
  if (IsImmutableType(*this, type) && NameOf(type) != "_thread._local" &&
      Lookup(*this, type, "__dict__") == nullptr) {
    return nullptr;
  }
  if (object->source || object->type == nullptr) {
    const Value dict = FromFact(facts_->Follow(Read::kDict, {*Locate(object)}));
    object->dict = dict == nullptr ? nullptr : Open(dict);
  } else if (As<Class>(type) != nullptr || Lookup(*this, type, "__dict__") != nullptr) {
    object->dict = Dict();
  }
  if (object->dict == nullptr) return nullptr;
  TableOf(*this, object->dict).owner = object;
  return object->dict;
}

void Heap::NoteWrite(Value object) {
  NoteChange();
  object = Open(object);
  ++object->writes;
  if (object->source && !std::exchange(object->is_written, true)) written_.push_back(object);
}

void Heap::NoteRelease(Value value) {
  if (value != nullptr && value->source) releases_.emplace_back(value, safepoint_);
}

void Heap::NoteIdentity(Value object) {
  object = Open(object);
  const bool is_the_workers = object->source || object->type == nullptr;
  if (is_the_workers && compared_set_.insert(object).second) compared_.push_back(object);
}

void Heap::RequireDistinct(const Values& objects) {
  if (objects.size() < 2 || std::ranges::none_of(objects, [](Value v) { return !!v->source; })) {
    return;
  }
  Operands operands;
  for (const Value object : objects) operands.push_back(*Locate(object));
  facts_->Holds(Read::kDistinct, operands);
}

void Heap::GuardAliasing() {
  RequireDistinct(compared_);
  // One object has one type, so only others of its type could see a write to it.
  absl::flat_hash_set<Value> types;
  for (const Value object : written_) {
    if (!types.insert(object->type).second) continue;
    const bool is_native = !NameOf(object->type).empty();
    Values peers;
    for (const Value other : opened_) {
      // Two Python classes that differ in this call may be one class in another.
      if (is_native
              ? other->type == object->type
              : other->storage.index() == object->storage.index() && NameOf(other->type).empty()) {
        peers.push_back(other);
      }
    }
    RequireDistinct(peers);
  }
}

}  // namespace sotd::simulator
