#pragma once

#include <chrono>
#include <cstddef>
#include <string>

#include <tenure/election/event.hpp>
#include <tenure/election/time.hpp>
#include <tenure/log.hpp>

namespace tenure::kubernetes {

/// How `connect` finds a cluster. The defaults suit both a pod and a developer's machine.
struct connect_options {
  /// One file. If empty, the first of these that exists: `$KUBECONFIG`, the pod's service account, `~/.kube/config`.
  std::string kubeconfig{};

  /// If empty, the kubeconfig's `current-context`.
  std::string context{};

  /// If empty: the context's, then the pod's own, then `default`.
  std::string namespace_name{};

  /// Gets warnings about the connection: inside `connect` for settings, and later on a thread of its own for
  /// credentials that cannot be refreshed, and for the server's own warnings. That call may outlast the cluster. Empty
  /// for silence.
  observer on_event = log_to_stderr{};

  /// Where a pod finds `token`, `ca.crt` and `namespace`.
  std::string service_account_directory = "/var/run/secrets/kubernetes.io/serviceaccount";

  /// How often token, certificate and CA files are read again. A 401 or a TLS failure has them read at once.
  duration reload_period = std::chrono::seconds{50};

  /// How long an exec credential plugin may run before it is killed.
  duration plugin_limit = std::chrono::minutes{1};

  /// A watch is replaced after one to two times this at the latest: from 1 s to 24 h. Those of a `client` and a `cache`
  /// last 11 s at most, and a Lease's is replaced once its connection has been silent for 15 s.
  duration watch_period = std::chrono::minutes{5};

  /// The most connections for requests on Leases, from 2 to 1024; a `client` gets as many again. Each carries one
  /// request in a round trip. More than 16 are opened only while the server is far away or slow.
  std::size_t max_connections = 256;
};

}  // namespace tenure::kubernetes
