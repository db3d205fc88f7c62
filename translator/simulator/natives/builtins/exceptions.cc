// The built-in exceptions whose constructors only keep their arguments.

#include "translator/simulator/protocols/exceptions.h"

#include "absl/strings/str_split.h"
#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"
#include "translator/simulator/objects/sequence.h"
#include "translator/simulator/protocols/operators.h"

namespace sotd::simulator {
namespace {

constexpr const char* kSimpleExceptions =
    "BaseException Exception ArithmeticError AssertionError AttributeError BufferError EOFError "
    "FloatingPointError GeneratorExit IndexError KeyError KeyboardInterrupt LookupError NameError "
    "NotImplementedError OverflowError RecursionError ReferenceError RuntimeError StopIteration "
    "TypeError UnboundLocalError ValueError ZeroDivisionError Warning UserWarning "
    "DeprecationWarning RuntimeWarning FutureWarning";

constexpr std::string_view kArguments = "BaseException.args";

Value Message(Machine& m, Value exception, bool quotes_one) {
  const Value arguments = m.GetField(exception, kArguments);
  const Values items = ItemsOf(m, arguments);
  if (items.size() == 1) return quotes_one ? Repr(m, items[0]) : Str(m, items[0]);
  return items.empty() ? m.Text("") : Str(m, arguments);
}

Value CurrentException(Machine& m) {
  if (const Value exception = m.HandledException()) return exception;
  if (Truth(m, Query(m, helpers::queries::kIsHandlingException, {}))) {
    Refuse(Reason::kNativeReflection, "the exception that a caller is handling");
  }
  return m.None();
}

}  // namespace

void AddExceptionNatives(Natives& n) {
  for (const absl::string_view type : absl::StrSplit(kSimpleExceptions, ' ')) {
    const std::string allocator = std::string(type) + ".__new__";
    n.Add(allocator, {1, kMany, {"*"}}, [allocator](Machine& m, const Arguments& a) {
      const Value exception = Allocate(m, allocator, a[0], Plain{});
      m.SetField(exception, m.Named(kArguments), m.Tuple(a.From(1)));
      return exception;
    });
    n.Add(std::string(type) + ".__init__", {1, kMany}, [type](Machine& m, const Arguments& a) {
      m.SetField(a[0], m.Named(kArguments), m.Tuple(a.From(1)));
      if (type == "StopIteration" && a.size() > 1)
        m.SetField(a[0], m.Named("StopIteration.value"), a[1]);
      return m.None();
    });
  }
  n.Add("BaseException.__str__ AttributeError.__str__ NameError.__str__", {1, 1},
        [](Machine& m, const Arguments& a) { return Message(m, a[0], false); });
  n.Add("BaseException.__repr__", {1, 1}, [](Machine& m, const Arguments& a) {
    const Value arguments = m.GetField(a[0], kArguments);
    const Value name = m.GetField(m.TypeOf(a[0]), "type.__name__");
    const Values items = ItemsOf(m, arguments);
    if (items.size() != 1) return Concatenate(m, {name, Repr(m, arguments)});
    return Concatenate(m, {name, m.Text("("), Repr(m, items[0]), m.Text(")")});
  });
  n.Add("KeyError.__str__", {1, 1},
        [](Machine& m, const Arguments& a) { return Message(m, a[0], true); });
  n.Add("StopIteration.value.__get__", {1, 1}, [](Machine& m, const Arguments& a) {
    if (m.Open(a[0])->source) return m.GetField(a[0], "StopIteration.value");
    const Value value = ItemAt(m, m.GetField(a[0], kArguments), 0);
    return value == nullptr ? m.None() : value;
  });
  // A simulated traceback can only be passed on, which is all that `contextlib` does with one.
  n.Add("BaseException.__traceback__.__get__", {1, 1}, [](Machine& m, const Arguments& a) {
    if (m.Open(a[0])->source) Refuse(Reason::kNativeReflection, "a traceback");
    return m.GetField(a[0], "BaseException.__traceback__");
  });
  n.Add("BaseException.__traceback__.__set__", {2, 2}, [](Machine& m, const Arguments& a) {
    if (m.Open(a[0])->source || !WasRaised(m, m.Open(a[0])))
      Refuse(Reason::kNativeReflection, "a traceback");
    m.SetField(a[0], m.Named("BaseException.__traceback__"), a[1]);
    return m.None();
  });
  n.Add("sys.exception", {0, 0}, [](Machine& m, const Arguments&) { return CurrentException(m); });
  n.Add("sys.exc_info", {0, 0}, [](Machine& m, const Arguments&) {
    const Value exception = CurrentException(m);
    if (m.IsNone(exception)) return m.Tuple({exception, exception, exception});
    return m.Tuple(
        {m.TypeOf(exception), exception, m.GetField(exception, "BaseException.__traceback__")});
  });
}

}  // namespace sotd::simulator
