#pragma once

#include <arpa/inet.h>

#include <array>
#include <cstddef>
#include <cstdlib>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/http/url.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>

// Proxies are chosen by Go's rules, as kubectl and etcdctl choose them. libcurl's own rules differ.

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
  std::size_t bits = 0;
  if (!network || !parse_number(cidr, bits) || bits > 128) return false;
  if (base.find(':') == std::string_view::npos) bits += 96;
  if (bits > 128) return false;
  for (std::size_t bit = 0; bit < bits; ++bit) {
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

}  // namespace tenure::detail::http
