#include "client_py/native/facts/pinning/pinned_guards.h"

#include <algorithm>

#include "client_py/native/boxed.h"

namespace sotd::native {
namespace {

// A survey costs a few portable checks, which a first call should not pay.
constexpr int64_t kSlowHitsPerSurvey = 3;
// A fast path that served fewer calls than this pinned something that changes too often.
constexpr int64_t kHitsWorthASurvey = 16;
// What changed while a job was being set up may have settled since.
constexpr int64_t kHitsToForgetProfiles = 1024;

}  // namespace

PinnedGuards::PinnedGuards(Ref guards, std::vector<size_t> wanted)
    : guards_(std::move(guards)), wanted_(std::move(wanted)) {
  const size_t size = Boxed<Guards>::Checked(guards_.get()).size();
  if (std::ranges::any_of(wanted_, [&](size_t node) { return node >= size; })) {
    Raise(PyExc_ValueError, "an input is no guard node");
  }
  unpinned_count_ = size;
}

Guards& PinnedGuards::guards() const { return Boxed<Guards>::Of(guards_.get()); }

bool PinnedGuards::Check(Objects roots, Findings& found) {
  if (const std::shared_ptr<FastPath> fast_path = fast_path_) {
    const FastPath::Verdict verdict = fast_path->Check(roots, found);
    if (verdict == FastPath::Verdict::kMiss) return false;
    if (verdict == FastPath::Verdict::kHit) {
      unpinned_count_ = fast_path->unpinned_count();
      const auto is_loose = [](const NodeProfile& profile) {
        return profile.granularity != NodeProfile::Granularity::kFields;
      };
      if (++quick_hits_ == kHitsToForgetProfiles && std::ranges::any_of(profiles_, is_loose)) {
        std::ranges::fill(profiles_, NodeProfile());
        Pin(roots);
      }
      return true;
    }
    found.values.clear();
  }
  if (!guards().Check(roots, found.values)) return false;
  found.Want(wanted_);
  unpinned_count_ = guards().size();
  if (++slow_hits_ >= kSlowHitsPerSurvey) Pin(roots);
  return true;
}

void PinnedGuards::Pin(Objects roots) {
  const bool loosens = std::exchange(quick_hits_, 0) < kHitsWorthASurvey;
  slow_hits_ = 0;
  profiles_.resize(guards().size());
  if (std::optional<Survey> survey = Survey::Take(guards(), roots, profiles_, loosens)) {
    fast_path_ = std::make_shared<FastPath>(guards(), *std::move(survey), wanted_);
  }
}

}  // namespace sotd::native
