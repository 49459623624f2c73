#pragma once

#include <arpa/inet.h>

#include <array>
#include <chrono>
#include <cstddef>
#include <cstdlib>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/http/background_threads.hpp>
#include <tenure/detail/http/url.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>

namespace tenure::detail::http {

/// An IPv4 address is held in its IPv6-mapped form.
using ip_address = std::array<unsigned char, 16>;

inline std::optional<ip_address> parse_ip(std::string_view text) {
  if (text.starts_with('[') && text.ends_with(']')) text = text.substr(1, text.size() - 2);
  const std::string six = (text.find(':') == std::string_view::npos ? "::ffff:" : "") + std::string{text};
  ip_address address{};
  return ::inet_pton(AF_INET6, six.c_str(), address.data()) == 1 ? std::optional{address} : std::nullopt;
}

inline bool in_network(const ip_address& address, std::string_view cidr) {
  const auto base = take_field(cidr, '/');
  const auto network = parse_ip(base);
  const std::size_t prefix = base.find(':') == std::string_view::npos ? 96 : 0;
  std::size_t bits = 0;
  if (!network || !parse_number(cidr, bits) || bits > 128 - prefix) return false;
  for (std::size_t bit = 0; bit < prefix + bits; ++bit) {
    if (((address[bit / 8] ^ (*network)[bit / 8]) & (0x80 >> bit % 8)) != 0) return false;
  }
  return true;
}

/// Whether one entry of `NO_PROXY` covers `host`. Both are in lower case.
inline bool exempts(std::string_view entry, std::string_view host, std::string_view port) {
  if (entry == "*") return true;
  const auto address = parse_ip(host);
  if (entry.find('/') != std::string_view::npos) return address && in_network(*address, entry);
  if (const auto colon = entry.rfind(':'); colon != std::string_view::npos && !parse_ip(entry)) {
    if (colon + 1 < entry.size() && entry.substr(colon + 1) != port) return false;
    entry = entry.substr(0, colon);
  }
  if (address) return address == parse_ip(entry);
  if (entry.starts_with("*.")) entry.remove_prefix(1);
  if (entry.empty() || !host.ends_with(entry)) return false;
  return entry.starts_with('.') || host == entry || host[host.size() - entry.size() - 1] == '.';
}

inline bool bypasses_proxy(const url& server, std::string_view no_proxy) {
  const auto host = lower_case(server.host);
  const auto exemptions = "127.0.0.0/8,::1," + lower_case(no_proxy);
  for (std::string_view rest = exemptions; !rest.empty();) {
    if (exempts(trimmed(take_field(rest, ',')), host, server.port)) return true;
  }
  return host == "localhost";
}

/// Throws `settings_error`, which names `setting` and never shows `text`, since that may hold a password.
inline url parse_proxy(const std::string& text, const std::string& setting) {
  const auto proxy = parse_url(text);
  if (!proxy) throw settings_error{setting + " is not a URL"};
  if (proxy->scheme != "http" && proxy->scheme != "https" && proxy->scheme != "socks5" && proxy->scheme != "socks5h") {
    throw settings_error{setting + " has the scheme " + proxy->scheme + "; use http, https or socks5"};
  }
  return *proxy;
}

/// Empty if it is not set.
inline std::string environment_value(const std::string& name) {
  const char* value = std::getenv(name.c_str());
  return value != nullptr ? value : "";
}

/// By Go's rules, as kubectl and etcdctl choose it. libcurl's own rules differ.
inline std::optional<url> proxy_from_environment(const url& server) {
  const auto either_case = [](const std::string& name) {
    const auto value = environment_value(name);
    return value.empty() ? environment_value(lower_case(name)) : value;
  };
  const std::string name = server.scheme == "https" ? "HTTPS_PROXY" : "HTTP_PROXY";
  const auto proxy = either_case(name);
  if (proxy.empty() || bypasses_proxy(server, either_case("NO_PROXY"))) return std::nullopt;
  return parse_proxy(proxy, name);
}

using clock = std::chrono::steady_clock;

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
    return server.address() + (proxy ? " through the proxy " + proxy->origin() : "");
  }

  /// For a request that has run out of time.
  [[nodiscard]] failure timeout(bool was_sent) const {
    return {errc::timed_out, (was_sent ? "no answer in time from " : "no connection in time to ") + describe(),
            was_sent};
  }
};

/// The present route of some lanes, and what they have learnt of the network on the way. Thread-safe.
class route_slot {
 public:
  explicit route_slot(route first = {}) : route_{std::make_shared<const route>(std::move(first))} {}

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
  void suspect(clock::time_point since) {
    constexpr std::chrono::seconds least_interval{10};
    const std::lock_guard lock{mutex_};
    const auto now = clock::now();
    if (since <= suspect_since_ || now < next_suspicion_) return;
    suspect_since_ = since;
    next_suspicion_ = now + least_interval;
    wake_followers();
  }

  [[nodiscard]] clock::time_point suspect_since() const {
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
  clock::time_point suspect_since_;
  clock::time_point next_suspicion_;
  std::vector<std::weak_ptr<worker_signals>> followers_;
};

}  // namespace tenure::detail::http
