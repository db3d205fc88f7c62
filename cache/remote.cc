#include "cache/remote.h"

#include <spdlog/spdlog.h>

#include <random>
#include <utility>

#include "absl/strings/str_cat.h"
#include "base/digest.h"
#include "base/status_macros.h"

namespace sotd::cache {
namespace {

constexpr int kRenewalsPerLease = 5;
constexpr const char* kEntrySeconds = "1209600";  // Two weeks, so that old builds' entries go.

std::string RandomName() {
  std::random_device random;
  return absl::StrCat(random(), "-", random());
}

}  // namespace

Remote::Lease::Lease(Remote& remote, std::string name, std::string token,
                     std::function<bool()> has_stalled)
    : remote_(remote),
      name_(std::move(name)),
      token_(std::move(token)),
      has_stalled_(std::move(has_stalled)) {
  const std::lock_guard lock(remote_.mutex_);
  remote_.leases_.insert(this);
}

Remote::Lease::~Lease() {
  {
    const std::lock_guard lock(remote_.mutex_);
    remote_.leases_.erase(this);
  }
  remote_.SetLeaseTime(name_, token_, {});
}

Remote::Remote(Options options)
    : options_(std::move(options)),
      seal_(options_.secret),
      space_(absl::StrCat("sotd:", seal_.Alias("space").substr(0, 8), ":")),
      replica_(RandomName()),
      health_{.address = options_.server.Address()} {
  Probe();
  keeper_ = std::jthread([this](const std::stop_token& stop) { Keep(stop); });
}

std::optional<std::string> Remote::Find(const Key& key) {
  const std::string name = NameOf(key);
  const absl::StatusOr<Redis::Reply> reply = Run({"GET", name});
  if (!reply.ok()) return std::nullopt;
  if (!reply->text.has_value()) {
    Count(&Health::misses);
    return std::nullopt;
  }
  std::optional<std::string> value = seal_.Open(name, *reply->text);
  Count(value.has_value() ? &Health::hits : &Health::rejected);
  if (!value.has_value()) {
    spdlog::error("{} in the remote cache has been altered, and is rejected", name);
    Run({"DEL", name}).IgnoreError();
  }
  return value;
}

void Remote::Put(const Key& key, std::string_view value) {
  const std::string name = NameOf(key);
  Run({"SET", name, seal_.Close(name, value), "EX", kEntrySeconds}).IgnoreError();
}

absl::Status Remote::Clear(const std::optional<std::string>& owner) {
  const std::string pattern = PrefixOf(owner) + "*";
  std::string cursor = "0";
  do {
    ASSIGN_OR_RETURN(const Redis::Reply page,
                     Run({"SCAN", cursor, "MATCH", pattern, "COUNT", "1000"}));
    if (page.items.size() != 2) return absl::UnavailableError("its answer makes no sense");
    cursor = page.items[0].text.value_or("0");
    std::vector<std::string_view> removal = {"UNLINK"};
    for (const Redis::Reply& name : page.items[1].items) {
      if (name.text.has_value()) removal.emplace_back(*name.text);
    }
    if (removal.size() > 1) RETURN_IF_ERROR(Run(removal).status());
  } while (cursor != "0");
  return absl::OkStatus();
}

std::unique_ptr<Remote::Lease> Remote::Lead(const std::string& key,
                                            std::function<bool()> has_stalled) {
  std::unique_lock lock(mutex_);
  std::string token = absl::StrCat(replica_, "-", ++lease_count_);
  lock.unlock();
  std::string name = absl::StrCat(space_, "lease:", seal_.Alias(key));
  const absl::StatusOr<Redis::Reply> reply =
      Run({"SET", name, token, "NX", "PX", std::to_string(options_.lease_time.count())});
  if (reply.ok() && !reply->text.has_value()) return nullptr;
  return std::unique_ptr<Lease>(
      new Lease(*this, std::move(name), std::move(token), std::move(has_stalled)));
}

Remote::Health Remote::health() const {
  const std::lock_guard lock(mutex_);
  return health_;
}

std::string Remote::PrefixOf(const std::optional<std::string>& owner) const {
  return absl::StrCat(space_, "entry:", owner.has_value() ? seal_.Alias(*owner) + ":" : "");
}

std::string Remote::NameOf(const Key& key) const {
  return PrefixOf(OwnerOf(key.shelf)) + seal_.Alias(DigestOf(key.shelf) + key.id);
}

absl::StatusOr<Redis::Reply> Remote::Run(const std::vector<std::string_view>& command) {
  const std::unique_lock lock(connection_mutex_, options_.server.timeout);
  if (lock.owns_lock() && connection_ == nullptr) return absl::UnavailableError(health().problem);
  absl::StatusOr<Redis::Reply> reply = absl::AbortedError("it is too busy");
  if (lock.owns_lock()) reply = connection_->Run(command);
  if (!reply.ok()) Count(&Health::errors);
  if (absl::IsUnavailable(reply.status())) {
    connection_.reset();
    SetProblem(reply.status());
  }
  return reply;
}

void Remote::SetLeaseTime(const std::string& name, const std::string& token,
                          std::chrono::milliseconds time) {
  // Many servers deny scripts. If the lease changes hands in between, some work is just done twice.
  const absl::StatusOr<Redis::Reply> holder = Run({"GET", name});
  if (holder.ok() && holder->text == token)
    Run({"PEXPIRE", name, std::to_string(time.count())}).IgnoreError();
}

void Remote::Count(uint64_t Health::*counter) {
  const std::lock_guard lock(mutex_);
  ++(health_.*counter);
}

void Remote::SetProblem(const absl::Status& status) {
  const std::lock_guard lock(mutex_);
  const std::string problem(status.message());
  if (std::exchange(health_.problem, problem) == problem) return;
  if (status.ok()) {
    spdlog::warn("the remote cache at {} is back", health_.address);
  } else {
    spdlog::warn("the remote cache at {} is left out: {}", health_.address, problem);
  }
}

void Remote::Keep(const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any never;
  while (!never.wait_for(lock, stop, options_.lease_time / kRenewalsPerLease,
                         [&] { return stop.stop_requested(); })) {
    Probe();
    RenewLeases();
  }
}

// It writes, to notice a server that is full, or that has become a read-only replica.
void Remote::Probe() {
  const std::string name = space_ + "probe";
  const std::vector<std::string_view> probe = {"SET", name, "1", "EX", "60"};
  absl::Status status = Run(probe).status();
  if (absl::IsAborted(status)) return;
  if (!status.ok()) {
    absl::StatusOr<std::unique_ptr<Redis>> fresh = Redis::Connect(options_.server);
    status = fresh.ok() ? (*fresh)->Run(probe).status() : fresh.status();
    if (fresh.ok() && !absl::IsUnavailable(status)) {
      const std::lock_guard lock(connection_mutex_);
      connection_ = *std::move(fresh);
    }
  }
  SetProblem(status);
}

void Remote::RenewLeases() {
  std::vector<std::tuple<std::string, std::string, bool>> leases;
  {
    const std::lock_guard lock(mutex_);
    for (const Lease* lease : leases_) {
      leases.emplace_back(lease->name_, lease->token_, lease->has_stalled_());
    }
  }
  for (const auto& [name, token, has_stalled] : leases) {
    SetLeaseTime(name, token, has_stalled ? std::chrono::milliseconds() : options_.lease_time);
  }
}

}  // namespace sotd::cache
