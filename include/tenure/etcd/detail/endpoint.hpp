#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/http/lane.hpp>
#include <tenure/detail/http/proxy.hpp>
#include <tenure/detail/http/tls_support.hpp>
#include <tenure/etcd/connect_options.hpp>
#include <tenure/text.hpp>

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

  void apply_to(http::route& route) const {
    route.authorities = authorities_.value;
    route.identity.certificate = client_.certificate.value;
    route.identity.key = client_.key.value;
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
  http::route made;
  made.server = *server;
  made.proxy = http::proxy_from_environment(*server);
  // With this header, a member that is cut off from its peers ends its watches instead of going silent.
  made.headers = {"Grpc-Metadata-Hasleader: true"};
  return made;
}

/// The way to one member.
class endpoint {
 public:
  /// Throws `settings_error` if libcurl cannot use `files`.
  endpoint(http::route first, const tls_files& files, std::size_t max_connections)
      : routes_{std::make_shared<http::route_slot>(first)},
        requests_{"tenure-etcd", http::traffic::lock_requests, routes_, max_connections} {
    files.apply_to(first);
    http::require_tls_support(first);
    first.on_refused = [files, weak = std::weak_ptr{routes_}](bool by_server) {
      if (const auto routes = weak.lock(); routes && !by_server) reload(files, *routes);
    };
    routes_->set(std::move(first));
  }

  [[nodiscard]] http::lane& requests() noexcept { return requests_; }
  [[nodiscard]] http::lane& streams() noexcept { return streams_; }

 private:
  static void reload(tls_files files, http::route_slot& routes) {
    const auto present = routes.get();
    auto next = *present;
    try {
      files.reload();
      files.apply_to(next);
    } catch (const settings_error&) {
      return;  // The files are being replaced. The handshake's failure is reported, and the next one comes here again.
    }
    if (next.authorities != present->authorities || next.identity != present->identity) routes.set(std::move(next));
  }

  std::shared_ptr<http::route_slot> routes_;
  http::lane requests_;
  http::lane streams_{"tenure-etcd-w", http::traffic::streams, routes_};
};

}  // namespace tenure::detail::etcd
