#pragma once

#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/witness.hpp>

namespace tenure {
struct operator_settings;
}  // namespace tenure

namespace tenure::kubernetes {

/// For a `tenure::witness`: finds the Leases, in any namespace, and the lock files that a resume file names. Each comes
/// with a check of the right to write it.
///
/// Throws `settings_error` as `connect` does if `options` name a kubeconfig, a context or a namespace. Otherwise it
/// connects when it meets the first Lease, so lock files need no cluster.
[[nodiscard]] lock_finder leases_and_lock_files(const connect_options& options = {});

/// The witness that an operator's settings ask for: `if (settings.witness) return witness_from(settings).run(stop)`.
/// Throws `settings_error`.
[[nodiscard]] witness witness_from(const operator_settings& settings);

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/lease/witness.ipp>
#endif
