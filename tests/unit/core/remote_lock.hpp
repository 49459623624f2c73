#pragma once

#include <string>

#include <tenure/testing/fake_lock.hpp>

#include "support/shortage.hpp"

namespace shortage {

/// A lock whose store is elsewhere, and so short of nothing.
struct remote_lock {
  tenure::testing::fake_lock store{};

  [[nodiscard]] std::string name() const { return store.name(); }
  void read(tenure::duration limit, const tenure::read_reply& reply) const {
    const acting_as server{false};
    store.read(limit, reply);
  }
  void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) const {
    const acting_as server{false};
    store.create(value, limit, reply);
  }
  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) const {
    const acting_as server{false};
    store.replace(expected, value, limit, reply);
  }
};

}  // namespace shortage
