// Beast is slow to compile, so the probe server has this unit to itself.

#include "cli/run/probes.hpp"

#include <exception>
#include <memory>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/manager/probe_server.hpp>

namespace cli::wrapper {

std::vector<std::jthread> serve_probes(const run_options& options, const std::function<tenure::health()>& source,
                                       const tenure::observer& log) {
  std::vector<std::jthread> threads;
  const auto serve = [&](const std::string& flag, const std::string& address, tenure::probe_endpoints served) {
    if (address.empty()) return;
    std::shared_ptr<tenure::probe_server> server;
    try {
      server = std::make_shared<tenure::probe_server>(address, source, std::move(served));
    } catch (const std::exception& error) {
      throw tenure::settings_error{flag + ": " + error.what()};
    }
    threads.emplace_back([server, log](const std::stop_token& stop) {
      try {
        server->run_until(stop);
      } catch (const std::exception& error) {
        log({.kind = tenure::event_kind::error, .message = error.what()});
      }
    });
  };
  const bool share_a_port = options.probe_address == options.metrics_address;
  serve("--health-probe-bind-address", options.probe_address, {.metrics = share_a_port});
  if (!share_a_port) serve("--metrics-bind-address", options.metrics_address, {.probes = false});
  return threads;
}

}  // namespace cli::wrapper
