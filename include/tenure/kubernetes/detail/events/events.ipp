#pragma once

#include <atomic>
#include <chrono>
#include <mutex>
#include <optional>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/events/event_writer.hpp>
#include <tenure/kubernetes/events.hpp>

namespace tenure::detail::kube {

/// Turns changes of leader into Events on their Leases, as client-go words them. Thread-safe.
class lease_events {
 public:
  explicit lease_events(const kubernetes::client& api)
      : writer_{std::make_shared<event_writer>(
            api, [latest = latest_](const event& warning) { latest->exchange(warning); }, event_aggregator{false},
            [api](json& lease, const kubernetes::call_options& call) { add_uid(api, lease, call); })} {}

  /// Queues "<identity> <what>".
  void record(const event& happened, const char* what) {
    const auto slash = happened.lease.find('/');
    const json metadata{{"namespace", happened.lease.substr(0, slash)}, {"name", happened.lease.substr(slash + 1)}};
    last_queued_ = std::chrono::steady_clock::now();
    writer_->record({{"apiVersion", api_version}, {"kind", "Lease"}, {"metadata", metadata}},
                    {"Normal", "LeaderElection", happened.identity + ' ' + what, happened.identity});
  }

  /// Waits for the queue, until a second after the last Event was queued.
  void flush() { writer_->flush(last_queued_.load() + std::chrono::seconds{1}); }

  /// The latest failure since the last call.
  [[nodiscard]] std::optional<event> take_warning() { return latest_->exchange(std::nullopt); }

 private:
  static constexpr const char* api_version = "coordination.k8s.io/v1";

  struct warning_slot {
    std::optional<event> exchange(std::optional<event> next) {
      const std::lock_guard lock{mutex};
      return std::exchange(warning, std::move(next));
    }

    std::mutex mutex;
    std::optional<event> warning;
  };

  /// `kubectl describe` finds Events by the object's uid.
  static void add_uid(const kubernetes::client& api, json& lease, const kubernetes::call_options& call) {
    const auto found =
        api.get({api_version, "leases", text_member(lease, "namespace")}, text_member(lease, "name"), call);
    if (!found) return;
    for (const char* field : {"uid", "resourceVersion"})
      lease[field] = text_member(member(found.body, "metadata"), field);
  }

  const std::shared_ptr<warning_slot> latest_ = std::make_shared<warning_slot>();  // The writer may outlive this.
  const std::shared_ptr<event_writer> writer_;
  std::atomic<std::chrono::steady_clock::time_point> last_queued_{};
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE event_recorder::event_recorder(const cluster& of, observer next)
    : events_{std::make_shared<detail::kube::lease_events>(client{of})}, next_{std::move(next)} {}

TENURE_INLINE void event_recorder::operator()(const event& happened) const {
  if (happened.kind == event_kind::started_leading) events_->record(happened, "became leader");
  if (happened.kind == event_kind::stopped_leading) events_->record(happened, "stopped leading");
  if (happened.kind == event_kind::ended) events_->flush();
  auto warning = events_->take_warning();
  if (!next_) return;
  if (warning) {
    warning->lease = happened.lease;
    warning->identity = happened.identity;
    next_(*warning);
  }
  next_(happened);
}

}  // namespace tenure::kubernetes
