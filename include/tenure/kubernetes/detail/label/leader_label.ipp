#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdlib>
#include <mutex>
#include <stop_token>
#include <string_view>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/async/repeating_task.hpp>
#include <tenure/detail/async/scoped_thread.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/election/detail/event_buffer.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/label/label_planner.hpp>
#include <tenure/kubernetes/leader_label.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Checks the options, and fills in the Pod and its namespace. Throws `settings_error`.
inline auto settled_label(const kubernetes::cluster& of, kubernetes::leader_label_options label) {
  const char* const rule =
      " is not valid: use 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
  if (!is_label_key(label.key)) {
    throw settings_error{"the label key " + in_quotes(label.key) + rule + ", after an optional \"domain/\""};
  }
  if (!is_label_text(label.value)) throw settings_error{"the label value " + in_quotes(label.value) + rule};
  if (label.namespace_name.empty()) label.namespace_name = of.default_namespace();
  check_namespace(label.namespace_name);
  if (const char* const named = std::getenv("POD_NAME"); label.pod.empty() && named != nullptr) label.pod = named;
  if (label.pod.empty()) label.pod = host_name();
  if (!is_dns_subdomain(label.pod)) {
    throw settings_error{"the Pod name " + in_quotes(label.pod) +
                         " is not valid: give this Pod's name in the options or in $POD_NAME"};
  }
  return label;
}

/// Carries out what a `label_planner` decides. One thread makes its requests; the other watches, and tells it the news.
class label_keeper {
 public:
  /// Throws `settings_error`.
  label_keeper(const kubernetes::cluster& of, kubernetes::leader_label_options options)
      : label_{settled_label(of, std::move(options))}, api_{of} {}

  label_keeper(const label_keeper&) = delete;
  label_keeper& operator=(const label_keeper&) = delete;

  ~label_keeper() {
    withdraw();
    static_cast<void>(wait(std::chrono::seconds{2}));
    log_.close();
  }

  void lead(const term& current, bool shown) {
    const std::lock_guard lock{mutex_};
    lock_name_ = printable(current.lease());
    planner_.lead(current, shown);
    keeper_.wake();
  }

  [[nodiscard]] bool wait(duration limit) {
    std::unique_lock lock{mutex_};
    return changed_.wait_until(lock, deadline_in(limit), [this] { return planner_.settled(); });
  }

 private:
  [[nodiscard]] std::string selector() const { return label_.key + '=' + label_.value; }
  /// Beside the label, it names the lock of the election that put it there.
  [[nodiscard]] std::string annotation() const { return "tenure/label-" + std::to_string(fnv1a(label_.key)); }

  /// Replicas of version 0.2 leave no annotation, but the server notes who set the label.
  [[nodiscard]] bool was_put_by(const std::string& lock, const json& bearer) const {
    const json& metadata = member(bearer, "metadata");
    if (const json& named = member(member(metadata, "annotations"), annotation()); !named.is_null())
      return named == lock;
    return std::ranges::any_of(member(metadata, "managedFields"), [&](const json& entry) {
      const json& labels = member(member(member(entry, "fieldsV1"), "f:metadata"), "f:labels");
      return member(entry, "manager") == "tenure" && labels.contains("f:" + label_.key);
    });
  }

  static label_bearer bearer_in(const json& pod) {
    const json& metadata = member(pod, "metadata");
    return {text_member(metadata, "name"), text_member(metadata, "resourceVersion")};
  }

  static label_news news_of(kubernetes::change_kind kind) {
    switch (kind) {
      case kubernetes::change_kind::added: return label_news::added;
      case kubernetes::change_kind::modified: return label_news::modified;
      case kubernetes::change_kind::deleted: return label_news::deleted;
      default: return label_news::synced;
    }
  }

  /// With the mutex held, as for the next. Another application may use the same label.
  [[nodiscard]] bool is_ours(const json& pod) const {
    return bearer_in(pod).pod == label_.pod || was_put_by(lock_name_, pod);
  }

  [[nodiscard]] label_reply reply_in(const kubernetes::response& answer) const {
    if (!answer) {
      return {.outcome = answer.not_found() ? label_outcome::not_found : label_outcome::failed,
              .retry_after = answer.error->retry_after};
    }
    label_reply reply;
    for (const json& pod : member(answer.body, "items")) {
      if (is_ours(pod)) reply.bearers.push_back(bearer_in(pod));
    }
    return reply;
  }

  void withdraw() {
    const std::lock_guard lock{mutex_};
    planner_.withdraw();
    keeper_.wake();
  }

  void watch(const std::stop_token& stop) {
    api_.watch(pods_, {.label_selector = selector()}, stop, [&](const kubernetes::change& happened) {
      std::unique_lock lock{mutex_};
      if (happened.error) return report("watch the leader label", *happened.error);
      if (!happened.object.is_null() && !is_ours(happened.object)) return;
      const duration pause = planner_.hear(news_of(happened.kind), bearer_in(happened.object).pod);
      if (pause == duration::zero()) return;
      keeper_.wake();
      changed_.wait_for(lock, stop, pause, [] { return false; });
    });
  }

  repeating_task::pause keep(const std::stop_token& stop) {
    std::unique_lock lock{mutex_};
    const instant now = steady_clock::now();
    const auto request = planner_.next(now);
    const auto lock_name = lock_name_;
    changed_.notify_all();
    if (!request) {
      const auto& leading = planner_.leading();
      return {std::max(planner_.wake_at(), now) - now, leading ? leading->finish_token() : std::stop_token{}};
    }
    lock.unlock();
    carry_out(*request, lock_name, stop);
    return {duration::zero()};
  }

  void carry_out(const label_request& request, const std::string& lock_name, const std::stop_token& stop) {
    const instant sent = steady_clock::now();
    const auto answer = send(request, lock_name, {stop, limit_});
    // A slow server gets longer, or no pass would ever end.
    limit_ = std::clamp<duration>(2 * (steady_clock::now() - sent), label_request::limit, std::chrono::seconds{30});
    const std::lock_guard lock{mutex_};
    const bool goes_on = planner_.take(reply_in(answer), steady_clock::now());
    if (!goes_on && !answer.conflict()) report("keep the leader label", *answer.error);
  }

  kubernetes::response send(const label_request& request, const std::string& lock_name,
                            const kubernetes::call_options& call) {
    if (request.verb == label_verb::list) return api_.list(pods_, {.label_selector = selector()}, call);
    if (request.verb == label_verb::remove) {
      const json removal{{"labels", {{label_.key, nullptr}}},
                         {"annotations", {{annotation(), nullptr}}},
                         {"resourceVersion", request.if_version}};
      return patch(request.pod, removal, "removed the label ", " from", call);
    }
    const json addition{{"labels", {{label_.key, label_.value}}}, {"annotations", {{annotation(), lock_name}}}};
    auto reply = patch(request.pod, addition, "put the label ", " on", call);
    if (reply.not_found()) reply.error->message += "; give this Pod's name in the options or in $POD_NAME";
    return reply;
  }

  kubernetes::response patch(const std::string& pod, const json& metadata, const char* verb, const char* preposition,
                             const kubernetes::call_options& call) {
    auto reply = api_.patch(pods_, pod, {{"metadata", metadata}}, kubernetes::patch_type::merge, call);
    if (reply) log_.report({.message = verb + selector() + preposition + " the Pod " + in_quotes(pod)});
    return reply;
  }

  /// With the mutex held.
  void report(std::string_view operation, const failure& fault) {
    events_.report(operation, fault, steady_clock::now());
    for (const auto& happened : std::exchange(events_.events(), {})) log_.report(happened);
  }

  kubernetes::leader_label_options label_;
  kubernetes::client api_;
  kubernetes::resource pods_{"v1", "pods", label_.namespace_name};
  event_log log_{std::exchange(label_.on_event, nullptr)};

  duration limit_ = label_request::limit;  // Only for the thread that makes the requests.

  std::mutex mutex_;  // Guards the planner, the events and the name.
  std::condition_variable_any changed_;
  event_buffer events_;
  std::string lock_name_;
  label_planner<term> planner_{label_.pod};

  repeating_task keeper_{[this](const std::stop_token& stop) { return keep(stop); }};
  scoped_thread watcher_{"tenure-changes", [this](const std::stop_token& stop) { watch(stop); }};
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE leader_label::leader_label(const cluster& of, leader_label_options options)
    : keeper_{std::make_unique<detail::kube::label_keeper>(of, std::move(options))} {}

TENURE_INLINE leader_label::~leader_label() {
  if (!home_.is_current()) keeper_.release();  // NOLINT(bugprone-unused-return-value): its threads are the parent's.
}

TENURE_INLINE void leader_label::show(const term& current) { keeper_->lead(current, true); }
TENURE_INLINE void leader_label::clear(const term& current) { keeper_->lead(current, false); }
TENURE_INLINE bool leader_label::wait(duration limit) { return keeper_->wait(limit); }

}  // namespace tenure::kubernetes
