#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/background_threads.hpp>
#include <tenure/detail/http/proxy.hpp>
#include <tenure/detail/http/url.hpp>
#include <tenure/election/failure.hpp>

namespace tenure::detail::http {

/// What proves who we are. None of it is sent over plain HTTP.
struct credentials {
  std::string bearer_token{};
  std::string user{};
  std::string password{};
  std::string certificate{};  ///< PEM.
  std::string key{};          ///< PEM.

  friend bool operator==(const credentials&, const credentials&) = default;
};

/// Where requests go, and as whom. It never changes once published: new credentials make a new route.
struct route {
  url server{};  ///< Its path is put before that of every request.
  std::optional<url> proxy{};
  std::string authorities{};  ///< PEM. If empty, the system's are trusted.
  std::string server_name{};  ///< Replaces the host for SNI and verification.
  /// Where the system's authorities are. As in Go, the environment may say; empty leaves it to libcurl.
  std::string system_ca_file = environment_value("SSL_CERT_FILE");
  std::string system_ca_directory = environment_value("SSL_CERT_DIR");
  bool verify = true;
  bool compresses = true;  ///< Large replies may be asked for as gzip.
  credentials identity{};
  std::string identity_note{};         ///< Where `identity` came from, for the text of an error.
  std::vector<std::string> headers{};  ///< Each as `Name: value`.

  /// Why nothing can be sent yet. Requests fail with it: at once, or at their deadline if it is `passing`.
  std::optional<failure> obstacle{};
  bool passing = false;

  /// Called on a lane's thread after a 401 (true), or after a failed handshake or a request that met a lasting obstacle
  /// (false). Must not block.
  std::function<void(bool by_server)> on_refused{};

  [[nodiscard]] bool is_secure() const noexcept { return server.scheme == "https"; }

  /// Whether a connection that was opened for `other` trusts and proves what one for this route would.
  [[nodiscard]] bool has_same_tls(const route& other) const noexcept {
    return authorities == other.authorities && identity.certificate == other.identity.certificate &&
           identity.key == other.identity.key;
  }

  /// The server, and the proxy if there is one, for the text of an error.
  [[nodiscard]] std::string describe() const {
    return server.origin() + server.path + (proxy ? " through the proxy " + proxy->origin() : "");
  }
};

/// The present route of some lanes, and what they have learnt of the network on the way. Thread-safe.
class route_slot {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  explicit route_slot(route first) : route_{std::make_shared<const route>(std::move(first))} {}

  [[nodiscard]] std::shared_ptr<const route> get() const {
    const std::lock_guard lock{mutex_};
    return route_;
  }

  void set(route next) {
    auto published = std::make_shared<const route>(std::move(next));
    const std::lock_guard lock{mutex_};
    route_.swap(published);
    wake_followers();
  }

  /// A connection has been found dead, and was so at `since`. Whatever ended it may have ended the others, so all lanes
  /// distrust those that have brought nothing since. A slow server looks the same, so this is heeded only now and then.
  void suspect(time_point since) {
    constexpr std::chrono::seconds least_interval{10};
    const std::lock_guard lock{mutex_};
    const auto now = std::chrono::steady_clock::now();
    if (since <= suspect_since_ || now < next_suspicion_) return;
    suspect_since_ = since;
    next_suspicion_ = now + least_interval;
    wake_followers();
  }

  [[nodiscard]] time_point suspect_since() const {
    const std::lock_guard lock{mutex_};
    return suspect_since_;
  }

  void wake_on_change(std::weak_ptr<worker_signals> follower) {
    const std::lock_guard lock{mutex_};
    std::erase_if(followers_, [](const auto& each) { return each.expired(); });
    followers_.push_back(std::move(follower));
  }

 private:
  void wake_followers() const {
    for (const auto& each : followers_) {
      if (const auto follower = each.lock()) follower->bell.ring();
    }
  }

  mutable std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<const route> route_;
  time_point suspect_since_;
  time_point next_suspicion_;
  std::vector<std::weak_ptr<worker_signals>> followers_;
};

}  // namespace tenure::detail::http
