#pragma once

#include <chrono>
#include <cstddef>
#include <memory>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/lock/detail/await.hpp>

#include "support/catch.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/scratch.hpp"
#include "support/site.hpp"

namespace kube_test {

using namespace std::chrono_literals;
using nlohmann::json;
using support::contains;
using support::eventually;
using support::patience;
using support::site;
namespace k8s = tenure::kubernetes;

inline support::control_plane& plane() { return support::control_plane::shared(); }

/// Values that arrive on any thread. Copies share them.
template <class Value>
class collected {
 public:
  void operator()(Value value) const {
    const std::lock_guard lock{state_->mutex};
    state_->values.push_back(std::move(value));
  }

  [[nodiscard]] std::vector<Value> all() const {
    const std::lock_guard lock{state_->mutex};
    return state_->values;
  }

  [[nodiscard]] std::size_t size() const { return all().size(); }

  /// Waits for it.
  [[nodiscard]] Value at(std::size_t index) const {
    REQUIRE(eventually([&] { return size() > index; }));
    return all().at(index);
  }

 private:
  struct shared {
    std::mutex mutex;
    std::vector<Value> values;
  };
  std::shared_ptr<shared> state_ = std::make_shared<shared>();
};

/// The alternative that a result must hold.
template <class Wanted, class Result>
Wanted as(const Result& result) {
  const auto* const fault = std::get_if<tenure::failure>(&result);
  INFO((fault != nullptr ? fault->message : "alternative " + std::to_string(result.index())));
  REQUIRE(std::holds_alternative<Wanted>(result));
  return std::get<Wanted>(result);
}

inline json body_of(const k8s::response& reply) {
  INFO((reply.error ? reply.error->message : ""));
  REQUIRE(reply);
  return reply.body;
}

inline tenure::failure error_of(const k8s::response& reply) {
  REQUIRE(reply.error);
  return *reply.error;
}

inline tenure::record held_by(std::string holder) { return {.holder = std::move(holder), .lease_duration = 15s}; }

inline tenure::read_result fetch(k8s::lease_lock lease, tenure::duration limit = patience) {
  return tenure::detail::await_read(lease, limit);
}

inline tenure::write_result create(k8s::lease_lock lease, const tenure::record& value) {
  return tenure::detail::await_create(lease, value, patience);
}

inline tenure::write_result replace(k8s::lease_lock lease, const tenure::store_version& expected,
                                    const tenure::record& value, tenure::duration limit = patience) {
  return tenure::detail::await_replace(lease, expected, value, limit);
}

}  // namespace kube_test
