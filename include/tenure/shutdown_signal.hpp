#pragma once

#include <stop_token>

namespace tenure {

/// A token that SIGTERM or SIGINT stops. A second signal exits at once with code 1, releasing nothing.
/// The first call replaces the handlers of both, whichever threads already run; later calls give the same token, in
/// whichever shared library they are. Throws `std::system_error` if no thread can be had within a second.
[[nodiscard]] std::stop_token shutdown_signal();

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/shutdown_signal.ipp>
#endif
