#pragma once

#include <algorithm>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/http/lane.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/http/tls_support.hpp>
#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/kubernetes/detail/api/server_warnings.hpp>
#include <tenure/kubernetes/detail/config/discovery.hpp>
#include <tenure/kubernetes/detail/config/refresher.hpp>

namespace tenure::detail::kube {

/// What the copies of one `cluster`, their locks and their clients share.
class connection {
  std::shared_ptr<http::route_slot> routes_ = std::make_shared<http::route_slot>();

 public:
  explicit connection(const kubernetes::connect_options& options)
      : lease_requests{"tenure-lease", http::traffic::lock_requests, routes_, options.max_connections},
        client_requests{"tenure-client", http::traffic::requests, routes_, options.max_connections},
        watch_period_{options.watch_period} {
    check(options);
    // Now, so that its exit handler runs after the destructors of static electors.
    http::background_threads::of_this_process();
    auto found = find_cluster(options);
    found.route.headers.emplace_back("User-Agent: tenure");
    default_namespace = choose_namespace(options, found);
    server = found.route.server.address();
    for (const auto& warning : found.warnings) warn_at_once(options.on_event, warning);
    http::require_tls_support(found.present_route());
    refresher_ = refresher::start(std::move(found), options, routes_);
  }
  connection(const connection&) = delete;
  connection& operator=(const connection&) = delete;
  ~connection() {
    if (refresher_ && lease_requests.is_usable()) refresher_->stop();
  }

  void wait_for_credentials(const std::stop_token& stop) const {
    if (lease_requests.is_usable()) refresher_->wait_for_first_run(stop);
  }

  /// Logs the reply's `Warning` headers, each text once.
  void note_warnings(const action& asked, const http::response& reply) {
    for (auto& line : warnings_.news_in(asked, reply)) refresher_->report(std::move(line));
  }

  /// Makes `watch` a stream that the server ends after a long while. Its path has a query already.
  void limit_lease_watch(http::exchange& watch) const {
    const auto lifetime = ask_for_watch(watch, unbounded);
    watch.stream_deadline = deadline_in(lifetime + lifetime / 20 + std::chrono::seconds{5});
  }

  /// The same for a stream that the server ends within `longest`, so that a longer silence proves it dead. It has no
  /// other deadline, since a slow link may take any time to carry what the server sent before that.
  void limit_client_watch(http::exchange& watch, duration longest) const {
    watch.silence_limit = std::min(ask_for_watch(watch, longest) + std::chrono::seconds{4}, http::longest_quiet);
    watch.stream_deadline = http::clock::time_point::max();
  }

  std::string server;
  std::string default_namespace;
  std::atomic<std::uint64_t> oldest_lease_version{1};  ///< The server has said that its history begins there.
  http::lane lease_requests;
  http::lane lease_watches{"tenure-watch", http::traffic::streams, routes_};
  http::lane client_requests;
  http::lane client_watches{"tenure-objects", http::traffic::bulk_streams, routes_};

 private:
  /// Gives the time after which the server is to end it.
  duration ask_for_watch(http::exchange& watch, duration longest) const {
    using std::chrono::seconds;
    // The clock's low digits are random enough to keep many watches from ending together.
    const auto spread = http::clock::now().time_since_epoch().count() / 1000 % 1000;
    const auto lifetime = std::chrono::floor<seconds>(std::min(watch_period_ + watch_period_ / 1000 * spread, longest));
    watch.path += "&watch=1&timeoutSeconds=" + std::to_string(lifetime.count());
    watch.max_bytes = max_object_bytes;
    watch.deadline = deadline_in(std::min<duration>(seconds{15}, lifetime + seconds{5}));
    return lifetime;
  }

  static void warn_at_once(const observer& listener, const std::string& message) noexcept {
    try {
      if (listener) listener(event{.kind = event_kind::warning, .message = message});
    } catch (...) {  // NOLINT(bugprone-empty-catch): the observer is where this would be reported.
    }
  }

  static void check(const kubernetes::connect_options& options) {
    http::check_max_connections(options.max_connections);
    if (options.reload_period <= duration::zero()) throw settings_error{"reload_period must be positive"};
    if (options.plugin_limit <= duration::zero()) throw settings_error{"plugin_limit must be positive"};
    if (options.watch_period < std::chrono::seconds{1} || options.watch_period > std::chrono::hours{24}) {
      throw settings_error{"watch_period must be from 1s to 24h"};
    }
  }

  duration watch_period_;
  std::shared_ptr<refresher> refresher_;
  server_warnings warnings_;
};

}  // namespace tenure::detail::kube
