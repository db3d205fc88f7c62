// The modules `operator` and `functools`.

#include "absl/strings/str_split.h"
#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/classes.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/objects/table.h"
#include "translator/simulator/protocols/attributes.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

void AddOperators(Natives& n) {
  for (int i = 0; i <= static_cast<int>(BinaryOperator::kXor); ++i) {
    const auto op = static_cast<BinaryOperator>(i);
    const std::string stem(StemOf(op));
    const bool is_keyword = op == BinaryOperator::kAnd || op == BinaryOperator::kOr;
    for (const bool in_place : {false, true}) {
      n.Add("_operator." + (in_place     ? "i" + stem
                            : is_keyword ? stem + "_"
                                         : stem),
            {2, 2},
            [=](Machine& m, const Arguments& a) { return Binary(m, op, a[0], a[1], in_place); });
    }
  }
  for (int i = 0; i <= static_cast<int>(Comparison::kIsNot); ++i) {
    const auto op = static_cast<Comparison>(i);
    const std::string_view stem = op == Comparison::kIs      ? "is_"
                                  : op == Comparison::kIsNot ? "is_not"
                                                             : StemOf(op);
    n.Add("_operator." + std::string(stem), {2, 2},
          [op](Machine& m, const Arguments& a) { return Compare(m, op, a[0], a[1]); });
  }
  for (const auto& [name, op] : {std::pair("_operator.neg", UnaryOperator::kNegative),
                                 std::pair("_operator.pos", UnaryOperator::kPositive),
                                 std::pair("_operator.invert", UnaryOperator::kInvert),
                                 std::pair("_operator.not_", UnaryOperator::kNot),
                                 std::pair("_operator.truth", UnaryOperator::kBool)}) {
    n.Add(name, {1, 1}, [op = op](Machine& m, const Arguments& a) { return Unary(m, op, a[0]); });
  }
  n.Add("_operator.abs", {1, 1},
        [](Machine& m, const Arguments& a) { return CallNative(m, "abs", a); });
  n.Add("_operator.index", {1, 1}, [](Machine& m, const Arguments& a) {
    return m.TypeNameOf(a[0]) == "int" ? a[0] : m.Int(IndexOf(m, a[0]));
  });
  n.Add("_operator.contains", {2, 2},
        [](Machine& m, const Arguments& a) { return m.Bool(Contains(m, a[0], a[1])); });
  n.Add("_operator.getitem", {2, 2},
        [](Machine& m, const Arguments& a) { return GetItem(m, a[0], a[1]); });
  const Model assign = [](Machine& m, const Arguments& a) {
    SetItem(m, a[0], a[1], a.Optional(2));
    return m.None();
  };
  n.Add("_operator.setitem", {3, 3}, assign);
  n.Add("_operator.delitem", {2, 2}, assign);
}

// `itemgetter` and `attrgetter`. The keys of one of the worker's can be read only by `__reduce__`.
template <typename Get>
void AddGetter(Natives& n, const std::string& type, Get get) {
  n.Add(type, {1, kMany}, [type](Machine& m, const Arguments& a) {
    return m.Record(type, {{"keys", m.Tuple(a.values)}});
  });
  n.Add(type + ".__call__", {2, 2}, [type, get](Machine& m, const Arguments& a) {
    const Value keys = m.Open(a[0])->source ? Query(m, helpers::queries::kGetterKeys, {a[0]})
                                            : m.GetField(a[0], type + ".keys");
    Values results;
    for (const Value key : Values(ItemsOf(m, keys))) results.push_back(get(m, a[1], key));
    return results.size() == 1 ? results[0] : m.Tuple(std::move(results));
  });
}

// Only the interpreter can fill an `lru_cache`, but the guards can read what it holds.
Value CallCached(Machine& m, const Arguments& a) {
  Values names;
  for (const std::string& keyword : a.keywords) names.push_back(m.Text(keyword));
  Values arguments = a.values;
  arguments.insert(arguments.begin(), m.Tuple(std::move(names)));
  for (const Value argument : Values(a.values.begin() + 1, a.values.end())) {
    Find(m, m.Dict(), argument);  // Refuses a key that Python code would compare.
    if (m.NameOf(Present(Lookup(m, m.TypeOf(argument), "__hash__"))).empty())
      Refuse(Reason::kHashing, "a key of an lru_cache");
  }
  const Value found = Query(m, helpers::queries::kCachedResult, arguments);
  if (m.IsNone(found)) Refuse(Reason::kColdCache);
  // The script repeats the call, so that the cache counts the hit and updates its order of use.
  m.effects().push_back({"functools._lru_cache_wrapper.__call__", a.values, a.keywords});
  return Present(ItemAt(m, found, 0));
}

// CPython flattens `partial(partial(f))`, unless the inner one has ever had attributes.
bool MergesIntoPartial(Machine& m, Value function) {
  function = m.Open(function);
  if (m.NameOf(Present(Lookup(m, m.TypeOf(function), "__call__"))) != "functools.partial.__call__")
    return false;
  if (function->dict != nullptr) Refuse(Reason::kNativeCall, "a partial of one with attributes");
  return !function->source || Truth(m, Query(m, helpers::queries::kMergesIntoPartial, {function}));
}

Value NewPartial(Machine& m, const Arguments& a) {
  Value function = a[0];
  Values arguments;
  const Value keywords = m.Dict();
  if (MergesIntoPartial(m, a[0])) {
    function = m.GetField(a[0], "functools.partial.func");
    arguments = ItemsOf(m, m.GetField(a[0], "functools.partial.args"));
    for (const auto& [name, value] : EntriesOf(m, m.GetField(a[0], "functools.partial.keywords")))
      Insert(m, keywords, name, value);
  }
  for (const Value argument : a.From(1)) arguments.push_back(argument);
  for (const std::string& name : a.keywords) Insert(m, keywords, m.Text(name), a.Keyword(name));
  return m.Record(
      "functools.partial",
      {{"func", function}, {"args", m.Tuple(std::move(arguments))}, {"keywords", keywords}});
}

}  // namespace

void AddFunctionalNatives(Natives& n) {
  AddOperators(n);
  AddGetter(n, "operator.itemgetter",
            [](Machine& m, Value owner, Value key) { return GetItem(m, owner, key); });
  AddGetter(n, "operator.attrgetter", [](Machine& m, Value owner, Value path) {
    for (const absl::string_view name : absl::StrSplit(TextOf(m, path), '.')) {
      owner = GetAttribute(m, owner, std::string(name));
    }
    return owner;
  });
  n.Add("operator.methodcaller", {1, kMany}, [](Machine& m, const Arguments& a) {
    TextOf(m, a[0]);
    return m.Record("operator.methodcaller", {{"keys", m.Tuple(a.values)}});
  });
  n.Add("operator.methodcaller.__call__", {2, 2}, [](Machine& m, const Arguments& a) {
    if (m.Open(a[0])->source) Refuse(Reason::kNativeCall, "a methodcaller that exists already");
    const Arguments call = {ItemsOf(m, m.GetField(a[0], "operator.methodcaller.keys"))};
    return Call(m, GetAttribute(m, a[1], TextOf(m, call[0])), call.DroppingFirst());
  });
  n.Add("functools._lru_cache_wrapper.__call__", {1, kMany, {"*"}}, CallCached);
  n.Add("functools.partial", {1, kMany, {"*"}}, NewPartial);
}

}  // namespace sotd::simulator
