#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/detail/lease/lease_endpoint.hpp>

namespace tenure::detail::kube {

/// Replays what the API server remembers of one Lease, which it means to be the last 75 s at least.
///
/// A watch from an old version replays every change since, or is refused with the oldest version that would work. The
/// replay is complete when it reaches a record that the caller has seen. Its open request keeps it alive.
class lease_history : public std::enable_shared_from_this<lease_history> {
 public:
  lease_history(std::shared_ptr<lease_endpoint> lease, store_version before, http::clock::time_point deadline,
                read_reply reply)
      : lease_{std::move(lease)}, before_{std::move(before)}, deadline_{deadline}, reply_{std::move(reply)} {}

  void start() {
    const std::uint64_t known = lease_->link->oldest_lease_version;
    replay_from(store_version{known} < before_ ? known : 1);
  }

 private:
  void replay_from(std::uint64_t version) {
    from_ = version;
    auto watch = std::make_shared<http::exchange>();
    watch->path = lease_->watch_path(std::to_string(version));
    lease_->link->limit_lease_watch(*watch);
    watch->deadline = watch->stream_deadline = deadline_;
    watch->on_line = [this](std::string_view line) { return on_line(line); };
    watch->on_done = [self = shared_from_this()](const http::response& answer) { self->on_done(answer); };
    lease_->link->lease_watches.submit(std::move(watch));
  }

  bool on_line(std::string_view text) {
    const watch_line line{lease_->doing("watch"), text};
    if (line.expired) return start_later(text_member(line.object, "message"));
    if (line.fault) return finish(*line.fault);
    snapshot found;
    lease_envelope ignored;
    if (line.type == "BOOKMARK" || decode_lease(line.object, found, ignored)) return true;
    if (found.version >= before_) return finish(earlier_ ? read_result{*earlier_} : absent{});
    if (!earlier_ || supersedes(found.value, earlier_->value)) earlier_ = std::move(found);
    return true;
  }

  /// `refusal` reads `too old resource version: 1 (815)`. A server without a watch cache names no version.
  bool start_later(std::string_view refusal) {
    take_field(refusal, '(');
    std::uint64_t oldest = 0;
    if (!parse_number(take_field(refusal, ')'), oldest) || oldest <= from_ || store_version{oldest} >= before_) {
      return finish(absent{});
    }
    lease_->link->oldest_lease_version = oldest;
    // On a busy server the oldest version moves on while a request is under way, so aim ahead of it.
    if (std::exchange(was_refused_, true)) lead_ = 2 * (lead_ + oldest - from_);
    next_from_ = std::min(oldest + lead_, before_.to_integer().value_or(0) - 1);
    return false;
  }

  bool finish(read_result answer) {
    is_finished_ = true;
    reply_(std::move(answer));
    return false;
  }

  void on_done(const http::response& answer) {
    if (is_finished_) return;
    if (const auto next = std::exchange(next_from_, std::nullopt)) return replay_from(*next);
    const auto asked = lease_->doing("watch");
    if (answer.fault || answer.status != 200) return reply_(explain(asked, answer));
    reply_(asked.failed(errc::unavailable, answer.via->describe() + " ended the watch early", false));
  }

  std::shared_ptr<lease_endpoint> lease_;
  store_version before_;
  http::clock::time_point deadline_;
  read_reply reply_;
  std::optional<snapshot> earlier_;
  std::uint64_t from_ = 0;
  std::optional<std::uint64_t> next_from_;
  std::uint64_t lead_ = 0;
  bool was_refused_ = false;
  bool is_finished_ = false;
};

}  // namespace tenure::detail::kube
