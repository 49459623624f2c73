#pragma once

#include <algorithm>
#include <cstdlib>
#include <memory>
#include <string_view>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/label/label_keeper.hpp>
#include <tenure/kubernetes/leader_label.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Throws `settings_error`.
inline pod_label checked_label(const kubernetes::cluster& of, const kubernetes::leader_label_options& options) {
  const char* const rule =
      " is not valid: use 1 to 63 letters, digits, '-', '_' and '.', with a letter or digit at each end";
  if (!is_label_key(options.key)) {
    throw settings_error{"the label key " + in_quotes(options.key) + rule + ", after an optional \"domain/\""};
  }
  if (!is_label_text(options.value)) {
    throw settings_error{"the label value " + in_quotes(options.value) + rule};
  }
  pod_label label{options.namespace_name, options.pod, options.key, options.value};
  if (label.namespace_name.empty()) label.namespace_name = of.default_namespace();
  check_namespace(label.namespace_name);
  if (const char* const named = std::getenv("POD_NAME"); label.pod.empty() && named != nullptr) label.pod = named;
  if (label.pod.empty()) label.pod = host_name();
  if (!is_dns_subdomain(label.pod)) {
    throw settings_error{"the Pod name " + in_quotes(label.pod) +
                         " is not valid: give this Pod's name in the options or in $POD_NAME"};
  }
  return label;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE leader_label::leader_label(const cluster& of, leader_label_options options)
    : keeper_{std::make_unique<detail::kube::label_keeper>(client{of}, detail::kube::checked_label(of, options),
                                                           options.on_event)} {}

TENURE_INLINE leader_label::~leader_label() {
  if (!home_.is_current()) keeper_.release();  // NOLINT(bugprone-unused-return-value): its threads are the parent's.
}

TENURE_INLINE void leader_label::show(const term& current) { keeper_->lead(current, true); }

TENURE_INLINE void leader_label::clear(const term& current) { keeper_->lead(current, false); }

TENURE_INLINE bool leader_label::wait(duration limit) { return keeper_->wait(limit); }

}  // namespace tenure::kubernetes
