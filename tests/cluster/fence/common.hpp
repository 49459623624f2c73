#pragma once

#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector.hpp>
#include <tenure/kubernetes/fence.hpp>
#include <tenure/resume/release_term.hpp>
#include <tenure/testing/manual_clock.hpp>

#include "cluster/kubernetes/common.hpp"
#include "support/fixture/proxy.hpp"

namespace kube_test {

using before_work = std::function<void(const tenure::term&)>;

/// An elector whose clock stands still. Like a process that is frozen after checking its term, it goes on believing in
/// that term whatever happens to the Lease.
struct replica {
  explicit replica(k8s::lease_lock lease, before_work gate = {}, const tenure::timings& timings = {150s, 100s, 20s},
                   tenure::duration grace_period = tenure::unbounded)
      : elector{std::move(lease),
                {.timings = timings,
                 .grace_period = grace_period,
                 .on_started_leading = terms,
                 .on_event = events,
                 .before_work = std::move(gate)},
                time} {
    elector.start();
  }

  /// Waits until the work has begun.
  [[nodiscard]] tenure::term term() const {
    REQUIRE(eventually([&] { return terms.size() > 0 || elector.status().role == tenure::role::ended; }));
    INFO(log());
    REQUIRE(terms.size() > 0);
    return terms.at(0);
  }

  /// Waits for the end, which must come before any work.
  [[nodiscard]] tenure::outcome end_without_work() {
    REQUIRE(eventually([&] { return terms.size() > 0 || elector.status().role == tenure::role::ended; }));
    REQUIRE(terms.size() == 0);
    return elector.join();
  }

  [[nodiscard]] std::string log() const {
    std::string text;
    for (const auto& happened : events.all()) text += happened.message + '\n';
    return text;
  }

  const tenure::testing::manual_clock time;
  const collected<tenure::term> terms;
  const collected<tenure::event> events;
  tenure::elector<k8s::lease_lock, tenure::testing::manual_clock> elector;
};

/// A namespace with the ConfigMap `data`, and an account that may elect and write ConfigMaps there.
struct shop : site {
  shop() { body_of(admin.create(maps, {{"metadata", {{"name", "data"}}}})); }

  [[nodiscard]] k8s::cluster as_operator(std::uint16_t port = 0) const { return connect({token, port}); }

  [[nodiscard]] k8s::response write(const k8s::client& api, const std::string& value,
                                    const k8s::call_options& call = {.limit = patience}) const {
    return api.patch(maps, "data", {{"data", {{"value", value}}}}, k8s::patch_type::merge, call);
  }

  /// Null if nothing was written.
  [[nodiscard]] json value() const { return body_of(admin.get(maps, "data"))["data"]["value"]; }

  /// Frees the Lease behind its holder's back, which spares a successor the wait for it to expire.
  void depose(const std::string& lease) const {
    const auto held = as<tenure::snapshot>(fetch(cluster.lease(lease))).value;
    const auto result = tenure::release_term(cluster.lease(lease), {held.mark->nonce, *held.renew_time},
                                             {.limit = patience, .on_event = {}});
    REQUIRE(result.outcome == tenure::release_outcome::released);
  }

  const k8s::client admin{cluster};
  const k8s::resource maps{"v1", "configmaps", space};
  const std::string token =
      plane().service_account(space, "operator", {support::rbac_rule{}, {"", {"configmaps"}, {"*"}}});
};

/// The same with the account's fence installed, as the manual says.
struct fenced_shop : shop {
  explicit fenced_shop(std::vector<std::string> resources = {})
      : manifests{k8s::fence_manifests({"operator", space, std::move(resources)})} {
    plane().apply(manifests);
  }

  /// Patient, so that a slow machine cannot fail it.
  [[nodiscard]] static k8s::fence fence_of(const k8s::cluster& of) { return k8s::fence{of, {patience, patience}}; }

  [[nodiscard]] json entries() const { return body_of(admin.get(roles, ledger))["rules"][0]["resourceNames"]; }

  void set_entries(const json& names) const {
    auto rule = json::parse(R"({"apiGroups": ["tenure"], "resources": ["terms"], "verbs": ["hold"]})");
    rule["resourceNames"] = names;
    body_of(admin.patch(roles, ledger, {{"rules", json::array({rule})}}));
  }

  void wipe_ledger() const { body_of(admin.patch(roles, ledger, {{"rules", nullptr}})); }

  static std::string entry_of(const tenure::term& of) { return of.lease() + '/' + of.token().to_string(); }

  const std::string manifests;
  const std::string ledger = "tenure-terms.operator";
  const std::string policy = "tenure-fence." + space + ".operator";
  const k8s::resource roles{"rbac.authorization.k8s.io/v1", "roles", space};
  const k8s::resource policies{"admissionregistration.k8s.io/v1", "validatingadmissionpolicies"};
  const k8s::resource policy_bindings{"admissionregistration.k8s.io/v1", "validatingadmissionpolicybindings"};
  const k8s::cluster own = as_operator();
  const k8s::client api{own};
  const k8s::fence fence = fence_of(own);
};

/// Waits until the proxy has met all that it was told to intercept.
inline void await_interceptions(const support::proxy& proxy) {
  REQUIRE(eventually([&] { return proxy.interceptions_left() == 0; }));
}

}  // namespace kube_test
