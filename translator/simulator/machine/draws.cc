#include "translator/simulator/machine/draws.h"

#include "base/helpers.h"
#include "translator/simulator/machine/machine.h"
#include "translator/simulator/objects/scalars.h"

namespace sotd::simulator {
namespace {

constexpr size_t kMostDraws = 16;  // To foresee one, the guards repeat all before it.

}  // namespace

Value Draws::Draw(Machine& m, Value generator, const std::string& method, const Values& arguments,
                  const std::vector<std::string>& keywords) {
  const auto refuse = [&] { Refuse(Reason::kNativeDraw, "the random draw " + method); };
  generator = m.Open(generator);
  Values& made = made_[generator];
  if (is_forbidden_ || !generator->source || made.size() == kMostDraws) refuse();
  if (made.empty()) {
    for (const Value other : generators_) {
      if (IntOf(m, Query(m, helpers::draws::kAreApart, {generator, other})) == 0) refuse();
    }
    generators_.push_back(generator);
  }
  Values names;
  for (const std::string& keyword : keywords) names.push_back(m.Text(keyword));
  made.push_back(m.Tuple({m.Text(method), m.Tuple(arguments), m.Tuple(std::move(names))}));

  // A break is sound without a guard, and this one would cost as much as the draw.
  Knowledge& knowledge = m.facts().unguarded();
  Handles question = {knowledge.Intern(Constant::Name(helpers::draws::kCanPeek)),
                      generator->source->handle};
  for (const Value draw : made) {
    const std::optional<Constant> constant = ToConstant(m, draw);
    if (!constant) refuse();
    question.push_back(knowledge.Intern(constant.value_or(Constant())));
  }
  if (IntOf(m, Query(m, helpers::draws::kIsAlone, {})) == 0 ||
      !knowledge.IsTrue(Read::kCall, question))
    refuse();

  Values operands = made;
  operands.insert(operands.begin(), generator);
  const Value result = Query(m, helpers::draws::kPeek, operands);
  m.ExpectToVary(result);
  m.NoteIdentity(generator);
  m.NoteChange();
  m.effects().push_back({helpers::draws::kMake, {generator, made.back()}});
  return result;
}

}  // namespace sotd::simulator
