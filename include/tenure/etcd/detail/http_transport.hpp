#pragma once

#include <cstddef>
#include <deque>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/http/lane.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/http/tls_support.hpp>
#include <tenure/etcd/connect_options.hpp>
#include <tenure/etcd/detail/member_client.hpp>

namespace tenure::detail::etcd {

using tenure::etcd::connect_options;

/// The three PEM files. Its members throw `settings_error`.
class tls_files {
 public:
  explicit tls_files(const connect_options& options) {
    if (options.certificate_file.empty() != options.key_file.empty()) {
      throw settings_error{"etcd's certificate_file and key_file must be given together"};
    }
    name(authorities_, "ca_file", options.ca_file);
    name(client_.certificate, "certificate_file", options.certificate_file);
    name(client_.key, "key_file", options.key_file);
  }

  void reload() {
    authorities_.reload();
    client_.reload();
  }

  [[nodiscard]] http::route applied_to(http::route route) const {
    route.authorities = authorities_.value;
    route.identity = {.certificate = client_.certificate.value, .key = client_.key.value};
    return route;
  }

 private:
  static void name(credential_source& source, const std::string& setting, const std::string& path) {
    if (path.empty()) return;
    source.file = absolute_path(path);
    source.subject = "etcd's " + setting + shown_file_name(path, source.file);
    source.max_file_bytes = std::size_t{16} << 20U;
  }

  credential_source authorities_{credential_source::kind::certificates};
  key_pair_source client_;
};

/// Throws `settings_error`, which does not show `address`: that may hold a password.
inline http::route route_to(const std::string& address, const std::string& setting, const connect_options& options) {
  const auto server = http::parse_url(address);
  if (!server || !(address.starts_with("http://") || address.starts_with("https://"))) {
    throw settings_error{setting + " must be one URL, such as https://10.0.0.1:2379"};
  }
  if (!server->user_info.empty()) throw settings_error{setting + " holds a user name; set user and password instead"};
  if (server->scheme == "http" && !(options.ca_file.empty() && options.certificate_file.empty())) {
    throw settings_error{setting + " is plain http, though TLS files are given; use https"};
  }
  // With this header, a member that is cut off from its peers ends its watches instead of going silent.
  return {
      .server = *server, .proxy = http::proxy_from_environment(*server), .headers = {"Grpc-Metadata-Hasleader: true"}};
}

/// Holds `first`, and reads `files` again after a failed handshake. Throws `settings_error` if libcurl cannot use them.
inline std::shared_ptr<http::route_slot> make_routes(http::route first, const tls_files& files) {
  auto slot = std::make_shared<http::route_slot>();
  first.on_refused = [files, weak = std::weak_ptr{slot}](bool by_server) {
    const auto routes = weak.lock();
    if (!routes || by_server) return;
    auto fresh = files;
    try {
      fresh.reload();
    } catch (const settings_error&) {
      return;  // The files are being replaced. The handshake's failure is reported, and the next one comes here again.
    }
    const auto present = routes->get();
    if (auto next = fresh.applied_to(*present); !next.has_same_tls(*present)) routes->set(std::move(next));
  };
  slot->set(files.applied_to(std::move(first)));
  http::require_tls_support(*slot->get());
  return slot;
}

/// The real clock and real connections.
class http_transport final : public transport {
 public:
  /// Throws `settings_error`.
  explicit http_transport(const connect_options& options) {
    if (options.endpoints.empty()) throw settings_error{"etcd's endpoints are empty; give each member's client URL"};
    http::check_max_connections(options.max_connections);
    std::vector<http::route> routes;
    routes.reserve(options.endpoints.size());
    for (const auto& address : options.endpoints) {
      routes.push_back(route_to(address, "etcd's endpoints[" + std::to_string(routes.size()) + ']', options));
    }
    tls_files files{options};
    files.reload();
    for (auto& route : routes) {
      const auto slot = make_routes(std::move(route), files);
      requests_.emplace_back("tenure-etcd", http::traffic::lock_requests, slot, options.max_connections);
      streams_.emplace_back("tenure-etcd-w", http::traffic::streams, slot);
    }
  }

  [[nodiscard]] std::size_t member_count() const noexcept override { return requests_.size(); }
  [[nodiscard]] time_point deadline_in(duration limit) const noexcept override { return detail::deadline_in(limit); }

  void submit(std::size_t member, std::shared_ptr<http::exchange> next) override {
    auto& lane = next->on_line ? streams_[member] : requests_[member];
    lane.submit(std::move(next));
  }

  void cancel(std::size_t member, http::exchange& stream) noexcept override { streams_[member].cancel(stream); }

 private:
  std::deque<http::lane> requests_;  // One of each for every member.
  std::deque<http::lane> streams_;
};

}  // namespace tenure::detail::etcd
