#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <utility>
#include <variant>

#include <tenure/etcd/detail/key_stream.hpp>

namespace tenure::detail::etcd {

/// Replays a key's past. It and its stream keep each other alive until it has answered.
class key_history {
 public:
  static void read(const std::shared_ptr<stored_key>& key, const store_version& before, duration limit,
                   const read_reply& reply) {
    // etcd reads every revision of every key in the span, and by default it compacts nothing.
    constexpr std::uint64_t most_revisions = 50'000;
    const auto last = before.to_integer().value_or(0);
    const auto self = std::make_shared<key_history>(before, reply);
    auto stream =
        key_stream::open(key, watch_sink{[self](read_result state) { self->take(std::move(state)); }},
                         {{last > most_revisions ? last - most_revisions : 1, last, key->deadline_in(limit)}});
    const std::lock_guard lock{self->mutex_};
    if (!self->has_answered_) self->stream_ = std::move(stream);
  }

  key_history(store_version before, read_reply reply) : before_{std::move(before)}, reply_{std::move(reply)} {}

 private:
  void take(read_result state) {
    auto* found = std::get_if<snapshot>(&state);
    if (found != nullptr && found->version < before_) {
      if (!earlier_ || supersedes(found->value, earlier_->value)) earlier_ = std::move(*found);
      return;
    }
    std::unique_lock lock{mutex_};
    const auto ended = std::move(stream_);
    const bool is_first = !std::exchange(has_answered_, true);
    lock.unlock();
    if (found != nullptr) state = earlier_ ? read_result{*earlier_} : absent{};
    if (is_first) reply_(std::move(state));
  }

  store_version before_;
  read_reply reply_;
  std::optional<snapshot> earlier_;
  std::mutex mutex_;  // Guards the two below.
  std::shared_ptr<key_stream> stream_;
  bool has_answered_ = false;
};

}  // namespace tenure::detail::etcd
