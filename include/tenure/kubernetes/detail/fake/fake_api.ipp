#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/fake/fake_server.hpp>
#include <tenure/kubernetes/fake_api.hpp>

namespace tenure::testing {

TENURE_INLINE fake_api::fake_api() : server_{std::make_shared<detail::kube::fake_server>()} {
  const auto built_in = [&](const char* api_version, const char* plural, fake_kind as, bool has_generation = false) {
    server_->define({api_version, plural}, {std::move(as), has_generation, false});
  };
  built_in("v1", "namespaces", {.kind = "Namespace", .namespaced = false});
  built_in("v1", "nodes", {.kind = "Node", .namespaced = false});
  built_in("v1", "configmaps", {.kind = "ConfigMap", .has_status = false});
  built_in("v1", "secrets", {.kind = "Secret", .has_status = false});
  built_in("v1", "serviceaccounts", {.kind = "ServiceAccount", .has_status = false});
  built_in("v1", "events", {.kind = "Event", .has_status = false});
  built_in("v1", "services", {"Service"});
  built_in("v1", "persistentvolumeclaims", {"PersistentVolumeClaim"});
  built_in("v1", "pods", {"Pod"}, true);
  built_in("apps/v1", "deployments", {"Deployment"}, true);
  built_in("apps/v1", "statefulsets", {"StatefulSet"}, true);
  built_in("apps/v1", "daemonsets", {"DaemonSet"}, true);
  built_in("batch/v1", "jobs", {"Job"}, true);
  built_in("batch/v1", "cronjobs", {"CronJob"}, true);
  built_in("networking.k8s.io/v1", "ingresses", {"Ingress"}, true);
  built_in("coordination.k8s.io/v1", "leases", {.kind = "Lease", .has_status = false});
  static_cast<void>(client().create({"v1", "namespaces"}, {{"metadata", {{"name", "default"}}}}));
  take_writes();
}

TENURE_INLINE kubernetes::client fake_api::client() const { return detail::kube::client_access::make(server_); }

TENURE_INLINE void fake_api::define(const kubernetes::resource& what, const fake_kind& as) const {
  if (as.kind.empty()) throw settings_error{"the fake API needs the kind of " + in_quotes(what.plural)};
  server_->define(what, {as});
}

TENURE_INLINE void fake_api::fail(fake_fault how) const {
  if (how.status < 400 || how.status > 599) {
    throw settings_error{"the status of a fault (" + std::to_string(how.status) + ") must be between 400 and 599"};
  }
  server_->fail(std::move(how));
}

TENURE_INLINE void fake_api::heal() const { server_->heal(); }

TENURE_INLINE void fake_api::hold_watches(bool held) const { server_->hold_watches(held); }

TENURE_INLINE void fake_api::expire_watches() const { server_->expire_watches(); }

TENURE_INLINE std::vector<std::string> fake_api::take_writes() const { return server_->take_writes(); }

}  // namespace tenure::testing
