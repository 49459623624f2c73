#pragma once

#include <concepts>
#include <cstddef>
#include <memory>
#include <string>
#include <vector>

#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/fake_api.hpp>

namespace tenure::testing {

/// A server for tests.
template <class Server>
concept api_server = requires(const Server& server) {
  { server.client() } -> std::same_as<kubernetes::client>;
};

/// Runs controllers and their caches over a `fake_api` or a `control_plane`, on the caller's thread and on a clock of
/// its own, so that a test is a plain sequence of steps. It stands in for the manager: it leads for every key. Not
/// thread-safe.
class controller_harness {
 public:
  /// The controllers' caches must be over `server`, and nothing else may run them. Throws `std::logic_error` otherwise.
  template <api_server Server = fake_api>
  controller_harness(const Server& server, const std::vector<kubernetes::controller>& controllers)
      : controller_harness{server.client(), controllers} {}
  controller_harness(const controller_harness&) = delete;
  controller_harness& operator=(const controller_harness&) = delete;

  /// Ends the term, and gives the controllers their real clock back.
  ~controller_harness();

  /// Fills the caches and begins a term, if that has not been done, and reconciles until nothing is due. Gives the
  /// number of calls. Throws `std::runtime_error` if a cache cannot be filled, or if one key comes a thousand times.
  std::size_t settle();

  /// Moves time forward, and settles at each back-off, delay and resync on the way.
  std::size_t advance(duration span);

  /// Ends the term, as a handover would. The next `settle` begins another.
  void end_term();

  /// What the reconcilers threw since the last call, each as `key: message`.
  std::vector<std::string> take_errors();

 private:
  controller_harness(const kubernetes::client& api, const std::vector<kubernetes::controller>& controllers);

  std::unique_ptr<detail::kube::harness_state> state_;
};

}  // namespace tenure::testing

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/fake/controller_harness.ipp>
#endif
