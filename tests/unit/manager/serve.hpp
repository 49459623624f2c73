#pragma once

#include <functional>
#include <string>

#include <tenure/manager/probes.hpp>
#include <tenure/term.hpp>

namespace support {

/// A `tenure::probe_server` as a runnable. This way only serve.cpp has to compile Boost.Beast.
std::function<void(const tenure::term&)> serve(const std::string& address, std::function<tenure::health()> source,
                                               tenure::probe_endpoints served = {});

}  // namespace support
