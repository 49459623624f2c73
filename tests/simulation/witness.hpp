#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include <tenure/detail/witness/term_releaser.hpp>

#include "model.hpp"

namespace simulation {

/// One term that a witness follows. To the network it is a process of its own.
struct followed_term {
  term_releaser releaser;
  std::uint64_t life;
  std::uint64_t history = 0;  ///< A digest of all its inputs, which stands for its state.
  std::uint64_t watch = 0;    ///< The open watch, if any.
  bool told_of_death = false;
};

/// A process beside a host's candidates. It outlives them, and learns of their notes and deaths only when it looks.
struct witness {
  duration delay{};
  bool can_watch = true;
  local_clock clock{};
  std::vector<followed_term> terms{};  ///< The last is of the last note that it has read.
};

}  // namespace simulation
