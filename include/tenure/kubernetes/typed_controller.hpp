#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <utility>

#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/custom_resource.hpp>
#include <tenure/kubernetes/kinds.hpp>
#include <tenure/kubernetes/object_events.hpp>

namespace tenure::detail::kube {

/// 0 if it has none.
std::int64_t generation_of(const json& object);

/// `stored`, with the edits that lead from `before` to `after`. Those two show only the fields that a struct knows, and
/// all others stay. An element of a list keeps its others if it is unchanged, or has its `name`, its `type` or its
/// place.
json with_edits(json stored, const json& before, const json& after);

/// Checks that `selected` is the kind, and adds the right to record Events. Throws `settings_error`.
void prepare_typed(const kubernetes::resource& kind, const kubernetes::resource& selected,
                   kubernetes::controller_options& options);

/// Calls `reconcile`, and stores the status with the outcome. Throws what the call did.
kubernetes::result make_typed_call(kubernetes::request& asked, const kubernetes::object_events& events,
                                   const std::string& flaw, const std::function<kubernetes::result()>& reconcile,
                                   const std::function<void()>& merge_status);

/// A reconciler of plain requests, which calls one of `Typed` requests.
template <class Typed, class Reconcile>
struct typed_reconciler {
  kubernetes::object_events events;
  Reconcile reconcile;

  kubernetes::result operator()(kubernetes::request& plain) {
    Typed asked{std::move(plain), events};
    return make_typed_call(
        asked, events, asked.flaw, [&] { return result_of(reconcile, asked); }, [&] { asked.merge_status(); });
  }
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// One call of the reconciler of a `custom_resource`. Once the object is `deleted()`, both structs have their defaults.
template <custom_kind Kind>
class request_for : public request {
 public:
  /// Stores `status` now, and does not wait for the end of the call. False if it had not changed.
  bool write_status() {
    if (deleted()) return false;
    merge_status();
    return request::write_status();
  }

  /// Reads the object again from the server, and with it `spec` and `status`.
  void refresh() {
    request::refresh();
    decode();
  }

  typename Kind::spec_type spec{};      ///< This call's own copy. Edits are not stored.
  typename Kind::status_type status{};  ///< It is stored when the call ends, also by an exception, if it has changed.
  object_events events;                 ///< For Events of your own, as in `r.events.normal(r.object, reason, message)`.

  /// Why the spec does not decode, with the path. The reconciler is then called only to clean up, while the object is
  /// being deleted or has left the selection. A field of the wrong type has its default.
  std::string flaw{};

 private:
  template <class, class>
  friend struct detail::kube::typed_reconciler;

  request_for(request plain, object_events recorder) : request{std::move(plain)}, events{std::move(recorder)} {
    decode();
  }

  /// Puts the edits of `status` into `object`, beside the fields that the struct does not know.
  void merge_status() {
    auto edited = detail::kube::write_value(status, detail::kube::generation_of(object));
    object["status"] = detail::kube::with_edits(object["status"], known_status_, edited);
    known_status_ = std::move(edited);
  }

  void decode() {
    spec = {};
    status = {};
    if (deleted()) return;
    flaw = detail::kube::read_json(detail::member(object, "spec"), spec, "spec");
    // The status is ours to mend.
    static_cast<void>(detail::kube::read_json(detail::member(object, "status"), status, "status"));
    known_status_ = detail::kube::write_value(status);
  }

  nlohmann::json known_status_;  // What `status` was when `object` last agreed with it.
};

/// A callable that takes a `request_for<Kind>&`, and gives a `result`, or nothing for `done`.
template <class F, class Kind>
concept reconciler_of = detail::kube::reconciles<F, request_for<Kind>>;

/// A `controller` of some objects of a `custom_resource`, which `own` must select. A failure is shown on its object, as
/// the condition `ReconcileFailed` and a Warning Event, until a call succeeds. `status.observedGeneration` follows the
/// calls. Throws `settings_error`.
template <custom_kind Kind, reconciler_of<Kind> Reconcile>
[[nodiscard]] controller controller_for(const cache& shared, const object_events& events, const selection& own,
                                        controller_options options, Reconcile reconcile) {
  detail::kube::prepare_typed(Kind::resource(), own.kind, options);
  return {shared, own, std::move(options),
          detail::kube::typed_reconciler<request_for<Kind>, Reconcile>{events, std::move(reconcile)}};
}

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/typed/typed_call.ipp>
#endif
