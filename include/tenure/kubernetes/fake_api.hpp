#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/fake_api_options.hpp>

namespace tenure::detail::kube {
class fake_server;
}  // namespace tenure::detail::kube

namespace tenure::testing {

/// An API server in memory, for tests. It has versions and conflicts, generations, the status subresource, finalizers,
/// patches, server-side apply, selectors and watches. A request that it does not model is refused with status 501 and
/// a message that names what is missing. It has no schemas, so it fills in no defaults and checks no spec, and it runs
/// no controller, not even the garbage collector. Cheap to copy and thread-safe; copies are one server.
class fake_api {
 public:
  /// It knows the usual built-in kinds, and has the namespace `default`.
  fake_api();

  /// A client of this server.
  [[nodiscard]] kubernetes::client client() const;

  /// Serves a further kind, as installing its CRD would.
  void define(const kubernetes::resource& what, const fake_kind& as) const;

  /// The same from a CRD, such as a `custom_resource`'s `definition()`. Its schema is not used.
  void install(const nlohmann::json& crd) const;

  /// Makes requests fail. Of several faults that match one, the oldest counts.
  void fail(fake_fault how) const;

  /// Removes the faults that are left.
  void heal() const;

  /// While they are held, watches report nothing, so caches lag. They catch up afterwards.
  void hold_watches(bool held = true) const;

  /// Forgets all history, so that each watch gets a 410 and has to list again.
  void expire_watches() const;

  /// The writes that were asked for since the last call, as `patch widgets/status default/a`, with the failed ones.
  std::vector<std::string> take_writes() const;  // NOLINT(modernize-use-nodiscard)

 private:
  std::shared_ptr<detail::kube::fake_server> server_;
};

}  // namespace tenure::testing

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/fake/fake_api.ipp>
#endif
