#pragma once

#include <array>

#include "support/fixture/proxy.hpp"

namespace chaos {

/// A way for a proxy to cut a process off.
struct partition_kind {
  support::fault way;
  const char* name;
};

inline constexpr std::array<partition_kind, 6> partition_kinds{{{support::fault::black_hole, "black hole"},
                                                                {support::fault::unreachable, "unreachable"},
                                                                {support::fault::stall, "stalled"},
                                                                {support::fault::drop_replies, "no replies"},
                                                                {support::fault::refuse, "refused"},
                                                                {support::fault::reset, "reset"}}};

}  // namespace chaos
