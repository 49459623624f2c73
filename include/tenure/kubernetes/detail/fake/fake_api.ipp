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
  using enum detail::kube::built_in_kind::trait;
  for (const auto& each : detail::kube::built_in_kinds) {
    server_->define({std::string{each.api_version}, std::string{each.plural}},
                    {{std::string{each.kind}, !each.has(cluster_wide), each.has(status)}, each, false});
  }
  static_cast<void>(client().create({"v1", "namespaces"}, {{"metadata", {{"name", "default"}}}}));
  take_writes();
}

TENURE_INLINE kubernetes::client fake_api::client() const { return detail::kube::client_access::make(server_); }

TENURE_INLINE void fake_api::define(const kubernetes::resource& what, const fake_kind& as) const {
  if (as.kind.empty()) throw settings_error{"the fake API needs the kind of " + in_quotes(what.plural)};
  server_->define(what, {as});
}

TENURE_INLINE void fake_api::install(const nlohmann::json& crd) const {
  const auto& spec = crd.at("spec");
  for (const auto& version : spec.at("versions")) {
    const auto api_version = spec.at("group").get<std::string>() + '/' + version.at("name").get<std::string>();
    define({api_version, spec.at("names").at("plural")},
           {.kind = spec.at("names").at("kind"),
            .namespaced = spec.at("scope") == "Namespaced",
            .has_status = detail::member(version, "subresources").contains("status")});
  }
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
