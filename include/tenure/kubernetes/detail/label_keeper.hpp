#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/await.hpp>
#include <tenure/detail/reporter.hpp>
#include <tenure/detail/scoped_thread.hpp>
#include <tenure/election/narrator.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/term.hpp>

namespace tenure::detail::kube {

struct pod_label {
  std::string namespace_name;
  std::string pod;
  std::string key;
  std::string value;

  [[nodiscard]] std::string selector() const { return key + '=' + value; }
};

/// Makes the Pods' labels agree with what is wanted. One thread does that in passes, each from a fresh list; the other
/// watches, and asks for a pass when the label comes or goes. So a write that lands late is undone like any other.
class label_keeper {
 public:
  label_keeper(kubernetes::client api, pod_label label, observer on_event)
      : api_{std::move(api)},
        pods_{"v1", "pods", label.namespace_name},
        label_{std::move(label)},
        reporter_{std::make_shared<reporter>(std::string{}, elector_options{.on_event = std::move(on_event)},
                                             std::make_shared<workers>())} {}

  label_keeper(const label_keeper&) = delete;
  label_keeper& operator=(const label_keeper&) = delete;

  ~label_keeper() {
    withdraw();
    static_cast<void>(wait(std::chrono::seconds{2}));
    reporter_->dismiss();
  }

  void lead(const term& current, bool shown) {
    const std::lock_guard lock{mutex_};
    // Work that is left over from an earlier term must not take the label from a later one.
    if (is_over(current)) return;
    wanted_ = {current, shown};
    ask_for_pass();
  }

  [[nodiscard]] bool wait(duration limit) {
    std::unique_lock lock{mutex_};
    return changed_.wait_until(lock, real_deadline(limit), [this] {
      return done_ == asked_ && !(wanted_.leading && wanted_.leading->finishing());
    });
  }

 private:
  struct wish {
    std::optional<term> leading{};
    bool shown = false;
  };

  static constexpr duration call_limit = std::chrono::seconds{3};
  static constexpr duration shortest_pause = std::chrono::milliseconds{50};
  static constexpr duration longest_pause = std::chrono::seconds{2};

  static bool is_over(const term& current) { return current.finishing() || !current.valid(); }

  void withdraw() {
    const std::lock_guard lock{mutex_};
    if (std::exchange(wanted_, {}).leading) ask_for_pass();
  }

  void ask_for_pass() {
    ++asked_;
    changed_.notify_all();
  }

  void watch(const std::stop_token& stop) {
    api_.watch(pods_, {.label_selector = label_.selector()}, stop, [&](const kubernetes::change& happened) {
      if (happened.kind == kubernetes::change_kind::modified) return;
      std::unique_lock lock{mutex_};
      if (happened.error) return report("watch the leader label", *happened.error);
      const bool is_ours = text_member(member(happened.object, "metadata"), "name") == label_.pod;
      const bool is_gone = happened.kind == kubernetes::change_kind::deleted;
      const bool is_amiss = happened.kind == kubernetes::change_kind::synced ? wanted_.shown
                            : is_ours                                        ? wanted_.shown == is_gone
                                                                             : wanted_.leading && !is_gone;
      if (!is_amiss) return;
      ask_for_pass();
      // Two leaders that were given one label by mistake fight over it, but slowly.
      changed_.wait_for(lock, stop, 4 * shortest_pause, [] { return false; });
    });
  }

  void keep(const std::stop_token& stop) {
    duration pause = shortest_pause;
    while (!stop.stop_requested()) {
      std::unique_lock lock{mutex_};
      if (wanted_.leading && is_over(*wanted_.leading)) wanted_ = {};
      const auto pass = asked_;
      const auto wanted = wanted_;
      lock.unlock();
      const auto fault = reconcile(wanted, stop);
      const std::stop_callback on_finish{wanted.leading ? wanted.leading->finish_token() : std::stop_token{}, [this] {
                                           const std::lock_guard held{mutex_};
                                           ask_for_pass();
                                         }};
      // Declared after the callback, whose destructor waits for it to run.
      std::unique_lock resting{mutex_};
      const auto is_asked = [&] { return asked_ != pass; };
      if (fault) {
        if (!fault->conflict()) report("keep the leader label", *fault->error);
        changed_.wait_for(resting, stop, std::max(pause, fault->error->retry_after), is_asked);
        pause = std::min(2 * pause, longest_pause);
      } else {
        pause = shortest_pause;
        done_ = pass;
        changed_.notify_all();
        changed_.wait(resting, stop, is_asked);
      }
    }
  }

  /// Gives the request that failed, if one did. Once the term is over it stops short, as another pass is due.
  std::optional<kubernetes::response> reconcile(const wish& wanted, const std::stop_token& stop) {
    auto bearers = api_.list(pods_, {.label_selector = label_.selector()}, {stop, call_limit});
    if (!bearers) return bearers;
    const auto leads = [&] { return wanted.leading && !is_over(*wanted.leading); };
    bool ours_has_it = false;
    for (const json& pod : bearers.body["items"]) {
      const json& metadata = member(pod, "metadata");
      const auto name = text_member(metadata, "name");
      const bool is_ours = name == label_.pod;
      ours_has_it = ours_has_it || is_ours;
      if (is_ours ? wanted.shown : !leads()) continue;
      // Conditional, so that if it lands late it cannot take the label from a later leader.
      const json removal{{"labels", {{label_.key, nullptr}}}, {"resourceVersion", member(metadata, "resourceVersion")}};
      auto reply = patch(name, removal, "removed the label ", " from", stop);
      if (!reply && !reply.not_found()) return reply;
    }
    if (ours_has_it || !wanted.shown || !leads()) return std::nullopt;
    auto reply = patch(label_.pod, {{"labels", {{label_.key, label_.value}}}}, "put the label ", " on", stop);
    if (reply.not_found()) reply.error->message += "; give this Pod's name in the options or in $POD_NAME";
    return reply ? std::nullopt : std::optional{std::move(reply)};
  }

  kubernetes::response patch(const std::string& pod, const json& metadata, const char* verb, const char* preposition,
                             const std::stop_token& stop) {
    auto reply = api_.patch(pods_, pod, {{"metadata", metadata}}, kubernetes::patch_type::merge, {stop, call_limit});
    if (reply) reporter_->report({.message = verb + label_.selector() + preposition + " the Pod " + in_quotes(pod)});
    return reply;
  }

  /// With the mutex held.
  void report(std::string_view operation, const failure& fault) {
    narrator_.report(operation, fault, steady_clock::now());
    for (auto& happened : std::exchange(narrator_.events(), {})) reporter_->report(std::move(happened));
  }

  kubernetes::client api_;
  kubernetes::resource pods_;
  pod_label label_;
  std::shared_ptr<reporter> reporter_;

  std::mutex mutex_;
  std::condition_variable_any changed_;
  narrator narrator_;
  wish wanted_;
  std::uint64_t asked_ = 1;  // Passes are numbered. The first is that of start-up.
  std::uint64_t done_ = 0;

  scoped_thread keeper_{"tenure-label", [this](const std::stop_token& stop) { keep(stop); }};
  scoped_thread watcher_{"tenure-pods", [this](const std::stop_token& stop) { watch(stop); }};
};

}  // namespace tenure::detail::kube
