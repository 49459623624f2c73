#pragma once

#include <string>

#include <nlohmann/json.hpp>

#include "support/catch.hpp"
#include "support/command.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/fixture/proxy.hpp"
#include "support/site.hpp"

namespace command {

using nlohmann::json;

/// What a verb did under `-o json`.
struct answer {
  int code = 0;
  json body;
};

/// A site that the command reaches directly or through a proxy.
struct command_site : support::site {
  std::string kubeconfig = server.kubeconfig();

  [[nodiscard]] words connection() const { return {"--kubeconfig", kubeconfig, "--namespace=" + space}; }
  [[nodiscard]] words line(const words& verb) const { return words{path} + verb + connection(); }

  [[nodiscard]] answer ask(const words& verb) const {
    const auto ended = support::run(line(verb) + words{"-o", "json"});
    INFO(ended.err);
    REQUIRE(json::accept(ended.out));
    return {ended.code, json::parse(ended.out)};
  }

  /// The Lease "job", or the server's Status if there is none.
  [[nodiscard]] json lease() const {
    return json::parse(server.request("GET", support::lease_path(space, "job")).body);
  }

  void patch_lease(const json& change) const { edit("job", change.dump()); }

  support::proxy go_through_proxy() {
    support::proxy proxy{server.port(), server.server_ca()};
    kubeconfig = server.kubeconfig({.port = proxy.port()});
    return proxy;
  }
};

}  // namespace command
