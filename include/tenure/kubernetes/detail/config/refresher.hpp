#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/http/background_threads.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/log/event_log.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/kubernetes/detail/config/context.hpp>

namespace tenure::detail::kube {

/// Keeps a route's credentials fresh, from files, from the kubeconfig and from a plugin, on a thread that no request
/// waits for. Requests go on with the last good credentials until there are better ones.
///
/// Credentials that are all inline need no thread until a request is refused. A thread that cannot be started is
/// tried again at each refusal. The public members are thread-safe.
class refresher : public http::worker_signals, public std::enable_shared_from_this<refresher> {
 public:
  /// Publishes the first route in `routes`.
  static std::shared_ptr<refresher> start(profile found, const kubernetes::connect_options& options,
                                          const std::shared_ptr<http::route_slot>& routes) {
    const bool needs_thread = found.has_files_or_plugin();
    auto self = std::make_shared<refresher>(std::move(found), options, routes);
    self->publish();
    if (needs_thread && !self->ensure_thread() && self->profile_.user.exec) {
      self->plugin_trouble_ = self->profile_.user.exec->describe() + " cannot be run: there is no thread to be had";
      self->publish();
    }
    return self;
  }

  refresher(profile found, const kubernetes::connect_options& options, std::shared_ptr<http::route_slot> routes)
      : profile_{std::move(found)},
        reload_period_{options.reload_period},
        plugin_limit_{options.plugin_limit},
        routes_{std::move(routes)},
        log_{options.on_event} {
    profile_.warnings.clear();  // `connect` has reported those.
  }

  /// Gives the connection's observer a warning, in order with those about credentials. It does not wait for that.
  void report(std::string warning) const { log_.report({.kind = event_kind::warning, .message = std::move(warning)}); }

  /// Returns when the plugin's first run has ended in any way, or when `stop` is requested.
  void wait_for_first_run(const std::stop_token& stop) {
    const auto give_up_at = deadline_in(plugin_limit_) + first_pause;
    std::unique_lock lock{first_run_mutex_};
    while (awaits_first_run_ && !stop.stop_requested() && !stopping && (ensure_thread() || clock::now() < give_up_at)) {
      first_run_ended_.wait_for(lock, stop, first_pause / 10, [this] { return !awaits_first_run_; });
    }
  }

 private:
  using clock = http::clock;
  static constexpr duration first_pause = std::chrono::seconds{1};
  static constexpr duration longest_pause = std::chrono::seconds{30};

  bool ensure_thread() noexcept {
    if (has_thread_.exchange(true)) return true;
    try {
      const auto self = shared_from_this();
      http::background_threads::of_this_process().start("tenure-auth", self, [self] { self->run(); });
      return true;
    } catch (const std::exception&) {
      has_thread_ = false;
      return false;
    }
  }

  /// Called on a lane's thread. A refusal of credentials that have been replaced since says nothing.
  void on_refused(unsigned edition, bool by_server) noexcept {
    if (edition != edition_) return;
    if (by_server) server_refused_ = true;
    must_reload_ = true;
    ensure_thread();
    bell.ring();
  }

  // The rest runs on the refresher's thread, or before that starts.

  void run() {
    while (!stopping) {
      auto wake_at = deadline_in(first_pause);
      try {
        refresh_what_is_due();
        wake_at = std::min(files_due_, plugin_due_);
      } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): memory ran out, so try again after the pause.
      }
      bell.wait_until(wake_at);
      bell.clear();
    }
  }

  void refresh_what_is_due() {
    const bool was_refused = must_reload_.exchange(false);
    kubeconfig_is_due_ = kubeconfig_is_due_ || was_refused;
    if (was_refused || clock::now() >= files_due_) reload_files();
    if (server_refused_.exchange(false) && profile_.user.exec) plugin_due_ = std::min(plugin_due_, plugin_allowed_);
    if (profile_.user.exec && clock::now() >= plugin_due_) run_plugin(*profile_.user.exec);
  }

  void reload_files() {
    std::string trouble;
    const auto attempt = [&](const auto& step) {
      try {
        step();
      } catch (const settings_error& error) {
        trouble = error.what();
      }
    };
    const auto before = profile_.present_route();
    bool is_new_kubeconfig = false;
    if (kubeconfig_is_due_) attempt([&] { is_new_kubeconfig = reread_kubeconfig(); });
    attempt([&] { profile_.authorities.reload(); });
    attempt([&] { profile_.user.token.reload(); });
    attempt([&] { profile_.user.client.reload(); });

    file_failures_ = trouble.empty() ? 0 : file_failures_ + 1;
    files_due_ = deadline_in(trouble.empty() ? reload_period_ : std::min(reload_period_, pause_after(file_failures_)));
    const auto after = profile_.present_route();
    const bool has_changed =
        is_new_kubeconfig || after.identity != before.identity || after.authorities != before.authorities;
    if (note_trouble(file_trouble_, std::move(trouble)) || has_changed) publish();
  }

  /// Whether it had changed.
  bool reread_kubeconfig() {
    auto next = reread_context(profile_);
    kubeconfig_is_due_ = false;
    if (!next) return false;
    if (next->user.exec != profile_.user.exec) {
      plugin_due_ = next->user.exec ? clock::time_point{} : clock::time_point::max();
      plugin_trouble_.clear();
    }
    profile_ = std::move(*next);
    for (auto& warning : std::exchange(profile_.warnings, {})) report(std::move(warning));
    if (!profile_.user.exec) end_first_run();
    return true;
  }

  void run_plugin(const plugin& program) {
    const auto started = clock::now();
    // Runs that follow each other closely are not helping, so they are spaced ever wider.
    close_runs_ = started < plugin_allowed_ + plugin_pause_ ? close_runs_ + 1 : 1;
    plugin_pause_ = pause_after(close_runs_);
    try {
      issued_ = program.run(plugin_limit_, stopping);
      note_trouble(plugin_trouble_, {});
      plugin_allowed_ = deadline_in(plugin_pause_);
      plugin_due_ = refresh_time(clock::now() - started);
    } catch (const std::exception& error) {
      if (stopping) return;
      note_trouble(plugin_trouble_, error.what());
      plugin_due_ = plugin_allowed_ = deadline_in(plugin_pause_);
    }
    publish();
    server_refused_ = false;  // That was said of the credentials that this run replaced.
    end_first_run();
  }

  void end_first_run() {
    const std::lock_guard lock{first_run_mutex_};
    awaits_first_run_ = false;
    first_run_ended_.notify_all();
  }

  [[nodiscard]] duration pause_after(unsigned tries) { return jitter_.backoff(tries, first_pause, longest_pause); }

  /// Half-way to the expiry, less what a run takes. A plugin that answers from a cache of its own is thus asked
  /// ever more often, until it has something new.
  [[nodiscard]] clock::time_point refresh_time(duration run_took) const {
    namespace chrono = std::chrono;
    if (!issued_.expiry) return clock::time_point::max();
    const auto left = *issued_.expiry - chrono::floor<chrono::microseconds>(chrono::system_clock::now());
    if (left.count() <= 0) return plugin_allowed_;
    const duration half = std::min<chrono::microseconds>(left / 2, chrono::days{30});
    return deadline_in(std::max(half - run_took, first_pause));
  }

  void publish() {
    auto next = profile_.present_route();
    if (const auto& program = profile_.user.exec) {
      next.identity = issued_.identity;
      if (next.identity == http::credentials{}) {
        next.passing = plugin_trouble_.empty();
        const auto why = next.passing ? program->describe() + " has not answered yet" : plugin_trouble_;
        next.obstacle = failure{errc::unauthenticated, why, false};
      }
    }
    for (const auto& trouble : {file_trouble_, plugin_trouble_}) {
      if (!trouble.empty()) next.identity_note += ", and " + trouble;
    }
    next.on_refused = [weak = weak_from_this(), edition = ++edition_](bool by_server) {
      if (const auto self = weak.lock()) self->on_refused(edition, by_server);
    };
    routes_->set(std::move(next));
  }

  /// Records the present trouble, warns if it is new, and says whether it changed.
  bool note_trouble(std::string& known, std::string trouble) {
    if (known == trouble) return false;
    known = std::move(trouble);
    if (!known.empty()) report("cannot refresh the credentials: " + known);
    return true;
  }

  profile profile_;
  duration reload_period_;
  duration plugin_limit_;
  std::shared_ptr<http::route_slot> routes_;
  event_log log_;
  jitter jitter_{static_cast<std::uint64_t>(clock::now().time_since_epoch().count())};

  clock::time_point files_due_ = deadline_in(reload_period_);
  bool kubeconfig_is_due_ = false;
  unsigned file_failures_ = 0;
  std::string file_trouble_;

  issued_credentials issued_;
  clock::time_point plugin_due_ = profile_.user.exec ? clock::time_point{} : clock::time_point::max();
  clock::time_point plugin_allowed_;  // Not even a 401 has it run before this.
  duration plugin_pause_{};
  unsigned close_runs_ = 0;
  std::string plugin_trouble_;

  std::atomic<bool> has_thread_{false};
  std::atomic<unsigned> edition_{0};         // Counts the routes that were published.
  std::atomic<bool> must_reload_{false};     // After any refusal.
  std::atomic<bool> server_refused_{false};  // After a 401.

  std::mutex first_run_mutex_;  // Guards `awaits_first_run_`.
  std::condition_variable_any first_run_ended_;
  bool awaits_first_run_ = profile_.user.exec.has_value();
};

}  // namespace tenure::detail::kube
