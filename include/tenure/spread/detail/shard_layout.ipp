#pragma once

#include <algorithm>
#include <exception>
#include <stdexcept>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/spread/detail/layout_keeper.hpp>
#include <tenure/spread/detail/shard_layout.hpp>

namespace tenure::detail {

TENURE_INLINE std::string job_of(const shard& part) {
  if (part.count == 0) return part.lease;
  const auto suffix = '-' + std::to_string(part.index);
  if (!part.lease.ends_with(suffix) || part.index >= part.count) {
    throw settings_error{"the shard " + in_quotes(part.lease) + " is not as tenure::shards makes it"};
  }
  return part.lease.substr(0, part.lease.size() - suffix.size());
}

template <class Result, class Take>
auto shard_layout::in_step(Take take) {
  return [weak = weak_from_this(), take = std::move(take)](Result result) {
    const auto self = weak.lock();
    if (self) self->post([take, result = std::move(result)](shard_layout& layout) { take(layout, result); });
  };
}

/// A lock that cannot be made is one that nobody could lead by.
template <class Reply, class Call>
void shard_layout::call(const lease_id& id, const Reply& reply, Call make) {
  errc code = errc::forbidden;
  try {
    if (!locks_.contains(id)) {
      const auto make_lock = make_lock_.lock();
      if (!make_lock) return reply(failure{errc::unavailable, "the shards' locks are gone", false});
      locks_.emplace(id, (*make_lock)(id));
    }
    code = errc::unavailable;
    make(locks_.at(id));
  } catch (const std::bad_alloc&) {
    reply(failure{errc::unavailable, "out of memory"});
  } catch (...) {
    reply(failure{code, describe(std::current_exception())});
  }
}

class shard_layout::elector_lock {
 public:
  elector_lock(std::shared_ptr<shard_layout> of, lease_id id, const any_lock& inner)
      : layout_{std::move(of)},
        id_{std::move(id)},
        name_{inner.name()},
        can_watch_{inner.can_watch()},
        has_history_{inner.has_history()} {}

  [[nodiscard]] std::string name() const { return name_; }
  [[nodiscard]] bool can_watch() const { return can_watch_; }
  [[nodiscard]] bool has_history() const { return has_history_; }

  void read(duration limit, const read_reply& reply) const {
    ask(reply, [limit, seen = read_reply{seen_by(reply)}](any_lock& store) { store.read(limit, seen); });
  }
  void read_history(const store_version& before, duration limit, const read_reply& reply) const {
    ask(reply, [=, seen = read_reply{seen_by(reply)}](any_lock& store) { store.read_history(before, limit, seen); });
  }
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) const {
    auto handle = std::make_shared<std::shared_ptr<void>>();
    ask(sink, [handle, seen = watch_sink{seen_by(sink)}](any_lock& store) { *handle = store.watch(seen); });
    return handle;
  }

  void create(const record& value, duration limit, const write_reply& reply) const {
    write({id_, request_kind::create, {}, value}, limit, reply);
  }
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) const {
    write({id_, request_kind::replace, expected, value}, limit, reply);
  }

 private:
  template <class Reply>
  [[nodiscard]] std::function<void(read_result)> seen_by(const Reply& reply) const {
    return layout_->in_step<read_result>([id = id_, reply](shard_layout& layout, const read_result& state) {
      reply(layout.keeper_->see(id, state, layout.clock_()));
      layout.begin_round_if_due();
    });
  }

  template <class Reply, class Call>
  void ask(const Reply& reply, Call make) const {
    layout_->post([id = id_, reply, make](shard_layout& layout) { layout.call(id, reply, make); });
  }

  void write(const request& asked, duration limit, const write_reply& reply) const {
    layout_->post([=](shard_layout& layout) { layout.admit(asked, limit, reply); });
  }

  std::shared_ptr<shard_layout> layout_;
  lease_id id_;
  std::string name_;
  bool can_watch_;
  bool has_history_;
};

TENURE_INLINE shard_layout::shard_layout(std::weak_ptr<const lock_maker> make_lock, std::function<moment()> clock)
    : make_lock_{std::move(make_lock)},
      clock_{std::move(clock)},
      keeper_{std::make_shared<layout_keeper>(random_bits())} {}

TENURE_INLINE void shard_layout::add(const sharded_job& job, const timings& periods) { keeper_->add(job, periods); }

TENURE_INLINE any_lock shard_layout::lock_for(const lease_id& id) {
  const auto make_lock = make_lock_.lock();
  if (!make_lock) throw std::logic_error{"the shards' locks are gone"};
  const any_lock inner = (*make_lock)(id);
  elector_lock wrapped{shared_from_this(), id, inner};
  post([id, inner](shard_layout& layout) { layout.locks_.emplace(id, inner); });
  return wrapped;
}

TENURE_INLINE election_handle shard_layout::steered(election_handle plain) {
  plain.status = [self = shared_from_this(), read = std::move(plain.status)] {
    auto status = read();
    const std::lock_guard lock{self->mutex_};
    if (status.work_fault.empty() && status.role == role::standby) status.work_fault = self->obstacle_;
    return status;
  };
  return plain;
}

TENURE_INLINE void shard_layout::post(step next) {
  const auto self = shared_from_this();
  std::unique_lock lock{mutex_};
  if (is_closed_) return;
  steps_.push_back(std::move(next));
  if (runner_ != std::thread::id{}) return;
  runner_ = std::this_thread::get_id();
  while (!steps_.empty() && !is_closed_) {
    auto first = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();
    try {
      std::exchange(first, nullptr)(*this);
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): it is as if a message had been lost.
    }
    lock.lock();
  }
  runner_ = {};
  idle_.notify_all();
}

TENURE_INLINE void shard_layout::close() {
  std::unique_lock lock{mutex_};
  is_closed_ = true;
  idle_.wait(lock, [this] { return runner_ == std::thread::id{}; });
  const auto dropped = std::move(steps_);
  lock.unlock();
  after_round_.clear();
  locks_.clear();
}

TENURE_INLINE void shard_layout::send_write(const request& write, duration limit, const write_reply& reply) {
  call(write.lease, reply, [&](any_lock& store) {
    if (write.kind == request_kind::create) return store.create(write.value, limit, reply);
    store.replace(write.version, write.value, limit, reply);
  });
}

TENURE_INLINE void shard_layout::admit(request write, duration limit, const write_reply& reply) {
  begin_round_if_due();
  const instant now = clock_().steady;
  const bool is_release = write.value.mark && write.value.mark->state == mark_state::released;
  if (is_release || keeper_->admits(now)) {
    write.value = keeper_->stored_form(write.lease, std::move(write.value));
    const auto take = [write, now, reply](shard_layout& layout, const write_result& result) {
      layout.keeper_->on_written(write, result, now, layout.clock_());
      reply(result);
    };
    return send_write(write, limit, write_reply{in_step<write_result>(take)});
  }
  if (!is_in_round_ || limit <= duration::zero()) return reply(failure{errc::unavailable, keeper_->obstacle(), false});
  after_round_.emplace_back([write, reply, deadline = now + limit](shard_layout& layout) {
    layout.admit(write, deadline - layout.clock_().steady, reply);
  });
}

TENURE_INLINE void shard_layout::begin_round_if_due() {
  const instant now = clock_().steady;
  if (is_in_round_ && now >= answers_due_) {
    // A request may be lost, or the store may be slow.
    patience_ = std::min(2 * patience_, keeper_->longest().renew_deadline);
    return go_on();
  }
  if (is_in_round_ || !keeper_->begin_round(now)) return;
  is_in_round_ = true;
  patience_ = attempt_limit(keeper_->longest()) / 2;
  go_on();
}

TENURE_INLINE void shard_layout::go_on() {
  const moment now = clock_();
  const duration limit = keeper_->longest().renew_deadline;
  const auto todo = keeper_->next(now);
  unanswered_ = todo.size();
  answers_due_ = now.steady + patience_;
  const auto batch = ++batches_;
  const auto count = [batch](shard_layout& layout) {
    if (batch == layout.batches_ && --layout.unanswered_ == 0) layout.go_on();
  };
  for (const request& asked : todo) {
    if (is_write(asked.kind)) {
      const auto take = [asked, count, sent = now.steady](shard_layout& layout, const write_result& result) {
        layout.keeper_->on_round_written(asked, result, sent, layout.clock_());
        count(layout);
      };
      send_write(asked, limit, write_reply{in_step<write_result>(take)});
      continue;
    }
    const read_reply reply{in_step<read_result>([asked, count, batch](shard_layout& layout, const read_result& result) {
      if (batch != layout.batches_) return;  // An absence has no version to show that it is old.
      layout.keeper_->on_read(asked, result, layout.clock_());
      count(layout);
    })};
    call(asked.lease, reply, [&](any_lock& store) {
      asked.kind == request_kind::read ? store.read(limit, reply) : store.read_history(asked.version, limit, reply);
    });
  }
  if (!todo.empty()) return;

  is_in_round_ = false;
  {
    const std::lock_guard lock{mutex_};
    obstacle_ = keeper_->admits(now.steady) ? "" : keeper_->obstacle();
  }
  for (const auto& waiting : std::exchange(after_round_, {})) waiting(*this);
}

}  // namespace tenure::detail
