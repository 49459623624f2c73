#pragma once

#include <concepts>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/custom_resource.hpp>
#include <tenure/kubernetes/detail/typed/typed_call.hpp>
#include <tenure/kubernetes/kinds.hpp>
#include <tenure/kubernetes/object_events.hpp>

namespace tenure::kubernetes {

/// One call of the reconciler of a `custom_resource`. Once the object is `deleted()`, both structs have their defaults.
template <custom_kind Kind>
class request_for : public request {
 public:
  /// The controller makes these.
  request_for(request plain, object_events recorder) : request{std::move(plain)}, events{std::move(recorder)} {
    decode();
  }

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

  /// Puts the edits of `status` into `object`, beside the fields that the struct does not know.
  void merge_status() {
    auto edited = detail::kube::write_value(status, detail::kube::generation_of(object));
    object["status"] = detail::kube::with_edits(object["status"], known_status_, edited);
    known_status_ = std::move(edited);
  }

  typename Kind::spec_type spec{};      ///< This call's own copy. Edits are not stored.
  typename Kind::status_type status{};  ///< It is stored when the call ends, also by an exception, if it has changed.
  object_events events;                 ///< For Events of your own, as in `r.events.normal(r.object, reason, message)`.

  /// Why the spec does not decode, with the path. The reconciler is then called only to clean up, while the object is
  /// being deleted or has left the selection. A field of the wrong type has its default.
  std::string flaw{};

 private:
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
concept reconciler_of =
    std::invocable<F&, request_for<Kind>&> && (std::is_void_v<std::invoke_result_t<F&, request_for<Kind>&>> ||
                                               std::same_as<std::invoke_result_t<F&, request_for<Kind>&>, result>);

/// A `controller` of some objects of a `custom_resource`, which `own` must select. A failure is shown on its object, as
/// the condition `ReconcileFailed` and a Warning Event, until a call succeeds. `status.observedGeneration` follows the
/// calls. Throws `settings_error`.
template <custom_kind Kind, reconciler_of<Kind> Reconcile>
[[nodiscard]] controller controller_for(const cache& shared, const object_events& events, const selection& own,
                                        controller_options options, Reconcile reconcile) {
  detail::kube::prepare_typed(Kind::resource(), own.kind, options);
  return {shared, own, std::move(options),
          [events, held = std::make_shared<Reconcile>(std::move(reconcile))](request& plain) {
            request_for<Kind> asked{std::move(plain), events};
            return detail::kube::make_typed_call(
                asked, events, asked.flaw, [&] { return detail::kube::result_of(*held, asked); },
                [&] { asked.merge_status(); });
          }};
}

}  // namespace tenure::kubernetes
