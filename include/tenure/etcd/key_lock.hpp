#pragma once

#include <memory>
#include <string>
#include <utility>

#include <tenure/etcd/detail/key_stream.hpp>
#include <tenure/etcd/detail/stored_key.hpp>
#include <tenure/lock/concept.hpp>

namespace tenure::etcd {

class cluster;

/// An etcd key as a `watchable_lock`; `cluster::key` makes one. A version is the key's `mod_revision`. It keeps its
/// cluster's connections alive. No member blocks, and replies come on the cluster's threads. Copies name the same key.
class key_lock {
 public:
  /// The key.
  [[nodiscard]] std::string name() const { return key_->name(); }

  void read(duration limit, const read_reply& reply) const {
    key_->read(key_->deadline_in(limit), [reply](detail::etcd::key_state found) { reply(std::move(found.result)); });
  }

  void create(const record& value, duration limit, const write_reply& reply) const {
    key_->create(value, key_->deadline_in(limit), reply);
  }

  /// One request if this lock has just seen or written version `expected`; otherwise it reads first.
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) const {
    key_->replace(expected, value, key_->deadline_in(limit), reply);
  }

  /// Reports each change until the handle is destroyed. A report that is already under way may still arrive.
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const {
    return detail::etcd::key_stream::open(key_, sink);
  }

 private:
  friend cluster;
  explicit key_lock(std::shared_ptr<detail::etcd::stored_key> key) noexcept : key_{std::move(key)} {}

  std::shared_ptr<detail::etcd::stored_key> key_;
};

}  // namespace tenure::etcd
