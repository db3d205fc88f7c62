// Random generators: those of `random` and `numpy.random`, and the seed of Paddle's.

#include "base/helpers.h"
#include "translator/simulator/natives/registry.h"
#include "translator/simulator/objects/scalars.h"

namespace sotd::simulator {
namespace {

constexpr char kCpuGenerator[] = "core.default_cpu_generator";

// Cython's functions all have one type, and no names that the worker knows.
Value CallCompiled(Machine& m, const Arguments& a) {
  const Value name = a.size() < 2 ? m.None() : Query(m, helpers::draws::kNameOf, {a[0]});
  if (m.IsNone(name)) {
    const std::string whole = TextOf(m, Query(m, helpers::queries::kFullName, {a[0]}));
    Refuse(whole.starts_with("numpy.random.") ? Reason::kNativeDraw : Reason::kNativeCall, whole);
  }
  return m.draws().Draw(m, a[1], TextOf(m, name), {a.values.begin() + 2, a.values.end()},
                        a.keywords);
}

Value SeedPaddle(Machine& m, const Arguments& a) {
  const std::optional<Fact> generator = m.Open(a[0])->source;
  if (!generator || !m.facts().IsResultOf(*generator, kCpuGenerator))
    Refuse(Reason::kNativeDraw, "the seed of another generator than the CPU's");
  m.tensors().CallLeaf(helpers::leaves::kSeed, {a[1]});
  return a[0];
}

}  // namespace

void AddRandomNatives(Natives& n) {
  for (const std::string method : {"random", "getrandbits"}) {
    n.Add("_random.Random." + method, {1, 2}, [method](Machine& m, const Arguments& a) {
      return m.draws().Draw(m, a[0], method, a.From(1));
    });
  }
  // It draws until a number fits, so each count of draws would get a variant.
  n.Add("random.Random._randbelow", {2, 2}, [](Machine& m, const Arguments& a) {
    return m.draws().Draw(m, a[0], "_randbelow", a.From(1));
  });
  n.Add("cython_function_or_method.__call__", {1, kMany, {"*"}}, CallCompiled);
  n.Add(kCpuGenerator, {0, 0},
        [](Machine& m, const Arguments&) { return Query(m, kCpuGenerator, {}); });
  n.Add("core.Generator.manual_seed", {2, 2}, SeedPaddle);
}

}  // namespace sotd::simulator
