#pragma once

// How a schedule runs with a model of a real store, reached through a real lock, in place of the world's register.

#include <cstddef>
#include <memory>

#include "climate.hpp"
#include "world.hpp"

namespace simulation {

/// What befalls one message.
struct mishap {
  bool lost = false;
  bool refused = false;
  bool delayed = false;
};

/// The schedule's faults, so that a remote store keeps within what the weather promises.
class forecast {
 public:
  virtual mishap next_mishap(std::size_t slot, bool is_write) = 0;

  /// For mild weather: whether a fault may come now. If so, no other comes until no term can feel both.
  virtual bool reserve_fault(duration felt_for) = 0;

 protected:
  ~forecast() = default;
};

/// What a schedule shares with its remote store.
struct stage {
  world& scene;
  dice& roll;
  const climate& conditions;
  forecast& faults;

  [[nodiscard]] true_time now() const { return scene.now; }
  [[nodiscard]] bool calm() const { return now() >= conditions.faults_end; }
  [[nodiscard]] duration lease() const { return conditions.longest.lease_duration; }

  /// The end of a fault of up to two leases, which is no later than the end of all faults.
  [[nodiscard]] true_time end_of_fault() const {
    return std::min(now() + roll.up_to(2 * lease() / (1 << roll.below(5))), conditions.faults_end);
  }
};

class remote_store {
 public:
  virtual ~remote_store() = default;

  /// After every move: takes the world's new requests out of its mail, and follows its watches, crashes and edits.
  virtual void follow_world() = 0;

  [[nodiscard]] virtual true_time next_move() const = 0;
  virtual void move() = 0;
};

using store_maker = std::unique_ptr<remote_store> (*)(const stage&);

}  // namespace simulation
