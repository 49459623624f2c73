#pragma once

#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/etcd/detail/wire.hpp>

#include "support/catch.hpp"
#include "support/fixture/etcd_cluster.hpp"
#include "support/scratch.hpp"

namespace etcd_test {

using nlohmann::json;

/// Manages a cluster's users as root, with no code of the lock's.
struct administrator {
  static constexpr const char* password = " SECRET \"\xC3\xA9\\";

  /// Adds the user `app`, who may read and write the keys that start with `/app/`, and turns authentication on.
  void enable_users() const {
    for (const std::string name : {"root", "app"}) {
      call("auth/user/add", {{"name", name}, {"password", password}});
      call("auth/role/add", {{"name", name}});
      call("auth/user/grant", {{"user", name}, {"role", name}});
    }
    using tenure::detail::to_base64;
    const json keys{{"permType", "READWRITE"}, {"key", to_base64("/app/")}, {"range_end", to_base64("/app0")}};
    call("auth/role/grant", {{"name", "app"}, {"perm", keys}});
    call("auth/enable", json::object());
  }

  /// Empty if authentication is off.
  [[nodiscard]] std::string token_of(const std::string& user) const {
    const auto reply = post("auth/authenticate", {{"name", user}, {"password", password}});
    return reply.ok() ? reply.json().at("token").get<std::string>() : "";
  }

  [[nodiscard]] support::http_reply post(const std::string& path, const json& body,
                                         const std::string& token = {}) const {
    std::vector<std::string> headers;
    if (!token.empty()) headers.push_back("Authorization: " + token);
    return servers.post("/v3/" + path, body.dump(), 0, headers);
  }

  /// As root. A token may expire between its two requests, so it tries again.
  json call(const std::string& path, const json& body) const {
    support::http_reply reply;
    REQUIRE(support::eventually([&] { return (reply = post(path, body, token_of("root"))).status != 401; }));
    return reply.json();
  }

  /// Whether etcd no longer takes `token`.
  [[nodiscard]] bool refuses(const std::string& token) const {
    return !post("kv/range", {{"key", tenure::detail::to_base64("/app/x")}}, token).ok();
  }

  const support::etcd_cluster& servers;
};

/// The flags for tokens of the kind that a change of roles spoils.
inline std::vector<std::string> jwt_flags(const support::scratch& folder, const std::string& lifetime) {
  const auto openssl = support::require_program("openssl");
  REQUIRE(support::run({openssl, "genrsa", "-traditional", "-out", folder / "jwt.key", "2048"}).code == 0);
  REQUIRE(support::run({openssl, "rsa", "-in", folder / "jwt.key", "-pubout", "-out", folder / "jwt.pub"}).code == 0);
  return {"--bcrypt-cost=4", "--auth-token=jwt,sign-method=RS256,ttl=" + lifetime + ",priv-key=" + folder / "jwt.key" +
                                 ",pub-key=" + folder / "jwt.pub"};
}

}  // namespace etcd_test
