#pragma once

#include <functional>
#include <map>
#include <utility>

#include "model.hpp"

namespace simulation {

/// What is to happen, in order of time and then of planning.
class agenda {
 public:
  void at(true_time when, std::function<void()> action) { actions_.emplace(when, std::move(action)); }

  [[nodiscard]] true_time next() const { return actions_.empty() ? forever : actions_.begin()->first; }
  void do_next() { actions_.extract(actions_.begin()).mapped()(); }

 private:
  std::multimap<true_time, std::function<void()>> actions_;
};

}  // namespace simulation
