#include "translator/simulator/machine/entry.h"

#include "sotd/v1/translation.pb.h"
#include "translator/simulator/machine/restore.h"
#include "translator/simulator/objects/finalizers.h"
#include "translator/simulator/protocols/calls.h"

namespace sotd::simulator {
namespace {

[[noreturn]] void BadEntry(const std::string& what) {
  throw Abort{absl::InvalidArgumentError("the entry " + what)};
}

// Hands out the roots in order.
class Roots {
 public:
  explicit Roots(Machine& machine) : m_(&machine) {}

  Value Next() {
    const Value root = m_->FromFact(m_->facts().Follow(Read::kRoot, {}, Constant::Int(next_++)));
    if (root == nullptr) BadEntry("has too few roots");
    return root;
  }

  // A value of a suspended frame, which may be all that keeps it alive.
  Value NextOfFrame() { return of_frames_.emplace_back(Next()); }
  const Values& of_frames() const { return of_frames_; }

 private:
  Machine* m_;
  int64_t next_ = 0;
  Values of_frames_;
};

Value RunCall(Machine& m, const v1::Entry::Call& call) {
  Roots roots(m);
  const Value callee = roots.Next();
  Arguments arguments = {.keywords = {call.keywords().begin(), call.keywords().end()}};
  for (size_t i = 0; i < call.positional_count() + arguments.keywords.size(); ++i) {
    arguments.values.push_back(roots.Next());
  }
  return Call(m, callee, arguments, Tail::kYes);
}

Value Resume(Machine& m, const v1::Entry::Continuation& continuation, int level, Roots& roots) {
  v1::ResumePoint point;
  if (!point.ParseFromString(continuation.points(level))) BadEntry("has a damaged resume point");
  const bool awaits_callee = level + 1 < continuation.points_size();
  const Value function = roots.Next();
  Frame& frame = RestoreFrame(m, point, function, roots.Next(), awaits_callee ? 1 : 0,
                              [&] { return roots.NextOfFrame(); });
  if (frame.decoded->Suspends()) BadEntry("resumes a generator");
  return m.Run(frame, Tail::kYes, [&] {
    if (awaits_callee) return frame.stack.push_back(Resume(m, continuation, level + 1, roots));
    for (const Value root : WithFinalizers(m, roots.of_frames())) m.BreakOnRelease(root);
  });
}

}  // namespace

Value RunEntry(Machine& m, const v1::Entry& entry) {
  m.interpreted_code().insert(entry.interpreted_code().begin(), entry.interpreted_code().end());
  if (entry.has_call()) return RunCall(m, entry.call());
  if (entry.continuation().points().empty()) BadEntry("is neither a call nor a continuation");
  Roots roots(m);
  return Resume(m, entry.continuation(), 0, roots);
}

}  // namespace sotd::simulator
