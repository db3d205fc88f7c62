#include "client_py/native/program/executable_source.h"

#include <algorithm>
#include <atomic>
#include <map>
#include <stdexcept>
#include <utility>
#include <vector>

#include "client_py/native/program/onednn/primitive.h"
#include "client_py/native/program/threads.h"

namespace sotd::native {
namespace {

using Problem = ExecutableSource::Problem;

// As many as oneDNN keeps primitives. A training step of ResNet-50 needs about 40 for each size.
constexpr size_t kExecutablesPerThread = 1024;

std::vector<Extents*> NumbersIn(Problem& problem) {
  if (auto* c = std::get_if<Convolution>(&problem)) {
    return {&c->input, &c->weights.shape, &c->weights.strides, &c->output};
  }
  auto& p = std::get<MatrixProduct>(problem);
  return {&p.left.shape,    &p.left.strides, &p.right.shape,
          &p.right.strides, &p.result.shape, &p.result.strides};
}

bool Varies(Problem problem) {
  return std::ranges::any_of(NumbersIn(problem), [](const Extents* list) {
    return std::ranges::any_of(*list, [](Number number) { return number >= kFirstExpression; });
  });
}

std::unique_ptr<Executable> ExecutableOf(const Problem& problem) {
  if constexpr (onednn::kIsBuilt) {
    return std::visit([](const auto& each) { return MakeExecutable(each); }, problem);
  }
  throw std::runtime_error("sotd was built without oneDNN");
}

}  // namespace

// The executables of one problem, as a list that only grows and so needs no lock.
class ExecutableSource::ByTeamSize {
 public:
  explicit ByTeamSize(const Problem& problem)
      : problem_(problem), executable_(ExecutableOf(problem)) {}
  ~ByTeamSize() { delete next_.load(); }

  const Executable& first() const { return *executable_; }

  // `team_size` is that of the calling thread.
  const Executable& For(int64_t team_size) const {
    if (team_size == team_size_) return *executable_;
    if (next_ == nullptr) {
      const auto* made = new ByTeamSize(problem_);
      if (const ByTeamSize* none = nullptr; !next_.compare_exchange_strong(none, made)) delete made;
    }
    return next_.load()->For(team_size);
  }

 private:
  Problem problem_;
  int64_t team_size_ = TeamSize();
  std::unique_ptr<Executable> executable_;
  mutable std::atomic<const ByTeamSize*> next_ = nullptr;
};

ExecutableSource::ExecutableSource(const Problem& problem) {
  if (Varies(problem)) {
    varying_ = std::make_shared<const Problem>(problem);
  } else {
    fixed_ = std::make_shared<const ByTeamSize>(problem);
  }
}

const Executable& ExecutableSource::For(const Numbers& numbers) const {
  return fixed_ ? fixed_->For(TeamSize()) : Recall(numbers);
}

std::string ExecutableSource::Method() const {
  return fixed_ ? fixed_->first().Method() : "oneDNN, by size";
}

const Executable& ExecutableSource::Recall(const Numbers& numbers) const {
  struct Entry {
    std::unique_ptr<Executable> executable;
    uint64_t last_use = 0;
  };
  thread_local std::map<std::pair<Problem, int64_t>, Entry> recent;
  thread_local uint64_t clock = 0;

  std::pair key(*varying_, TeamSize());
  Problem& problem = key.first;
  for (Extents* list : NumbersIn(problem)) *list = numbers[std::move(*list)];
  auto entry = recent.find(key);
  if (entry == recent.end()) {
    if (recent.size() == kExecutablesPerThread) {
      recent.erase(
          std::ranges::min_element(recent, {}, [](const auto& e) { return e.second.last_use; }));
    }
    entry = recent.emplace(key, Entry{ExecutableOf(problem)}).first;
  }
  entry->second.last_use = ++clock;
  return *entry->second.executable;
}

}  // namespace sotd::native
