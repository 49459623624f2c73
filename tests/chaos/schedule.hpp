#pragma once

#include <cstddef>
#include <functional>
#include <iostream>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "history.hpp"

namespace chaos {

/// Prints a line in one piece, since two threads tell what they do.
inline void announce(moment at, lane who, const std::string& what) {
  std::cout << text_of(at) + ' ' + name_of(who) + ": " + what + '\n' << std::flush;
}

/// Records faults, and heals each when it is over. For one thread.
class fault_schedule {
 public:
  /// `supervise` is called often while time passes.
  fault_schedule(std::function<moment()> now, std::function<void()> supervise)
      : now_{std::move(now)}, supervise_{std::move(supervise)} {}

  /// A condition that comes true when `span` has passed.
  [[nodiscard]] std::function<bool()> after(moment span) const {
    return [this, end = now_() + span] { return now_() >= end; };
  }

  /// Call it just before inflicting `what`.
  void begin(fault what, std::function<bool()> is_over, std::function<void()> heal = [] {}) {
    what.from = now_();
    announce(what.from, what.whom, name_of(what.kind) + ' ' + what.detail);
    ongoing_.push_back({faults_.size(), std::move(is_over), std::move(heal)});
    faults_.push_back(std::move(what));
  }

  void pass_time(const std::function<bool()>& done) {
    while (!done()) {
      const moment before = now_();
      std::this_thread::sleep_for(20ms);
      // A machine that cannot run this loop cannot run an election either. That excuses gaps, and nothing else.
      if (now_() - before > 1s) faults_.push_back({fault_kind::starvation, servers_lane, before, now_()});
      supervise_();
      std::erase_if(ongoing_, [this](const ongoing& one) {
        if (!one.is_over()) return false;
        one.heal();
        faults_[one.index].to = now_();
        return true;
      });
    }
  }

  void pass_time(moment span) { pass_time(after(span)); }

  void wait_until_healed() {
    pass_time([this] { return ongoing_.empty(); });
  }

  /// A fault has its end only once it is healed.
  [[nodiscard]] const std::vector<fault>& faults() const { return faults_; }

 private:
  struct ongoing {
    std::size_t index;
    std::function<bool()> is_over;
    std::function<void()> heal;
  };

  std::function<moment()> now_;
  std::function<void()> supervise_;
  std::vector<fault> faults_;
  std::vector<ongoing> ongoing_;
};

}  // namespace chaos
