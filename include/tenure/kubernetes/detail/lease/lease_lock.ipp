#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string_view>
#include <variant>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/detail/lease/lease_endpoint.hpp>
#include <tenure/kubernetes/lease_lock.hpp>

namespace tenure::detail::kube {

/// The watch on one Lease, across the requests that carry it. Only its handle keeps it alive.
///
/// Each request asks for version 0, so it starts with the state in the server's cache, cannot be too old, and needs no
/// right to list. With no version, the server would first wait for its cache to reach etcd's latest revision, which
/// on an older etcd takes a write to some Lease, and fails after three seconds without one.
class lease_stream : public std::enable_shared_from_this<lease_stream> {
 public:
  lease_stream(std::shared_ptr<lease_endpoint> lease, watch_sink sink)
      : lease_{std::move(lease)}, sink_{std::move(sink)} {}
  lease_stream(const lease_stream&) = delete;
  lease_stream& operator=(const lease_stream&) = delete;
  ~lease_stream() {
    if (current_) lease_->link->lease_watches.cancel(*current_);
  }

  void open() {
    current_ = lease_->make_watch(0);
    current_->on_line = [weak = weak_from_this()](std::string_view line) {
      const auto self = weak.lock();
      return self && self->on_line(line);
    };
    current_->on_done = [weak = weak_from_this()](const http::response& answer) {
      if (const auto self = weak.lock()) self->on_done(answer);
    };
    opened_ = http::clock::now();
    lease_->link->lease_watches.submit(current_);
  }

 private:
  bool on_line(std::string_view text) {
    const auto asked = lease_->doing("watch");
    const watch_line line{asked, text};
    if (line.fault) return report(*line.fault);
    if (line.type == "BOOKMARK") return true;
    lease_->note_watch();
    return report(line.type == "DELETED" ? absent{} : lease_->accept(asked, line.object));
  }

  void on_done(const http::response& answer) {
    if (failed_) return;
    // To open it again at once would be a busy loop against a server that ends every watch.
    const bool has_lasted = http::clock::now() - opened_ >= std::chrono::seconds{1};
    const bool ended_well = !answer.fault && answer.status == 200 && trimmed(answer.body).empty() && has_lasted;
    if (answer.in_doubt || ended_well) return open();
    report(lease_->explain_end_of_watch(answer));
  }

  bool report(read_result state) {
    failed_ = std::holds_alternative<failure>(state);
    sink_(std::move(state));
    return !failed_;
  }

  std::shared_ptr<lease_endpoint> lease_;
  watch_sink sink_;
  http::clock::time_point opened_;
  bool failed_ = false;
  std::shared_ptr<http::exchange> current_;
};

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
    auto watch = lease_->make_watch(version);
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
    reply_(lease_->explain_end_of_watch(answer));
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

namespace tenure::kubernetes {

TENURE_INLINE std::string lease_lock::name() const { return lease_->namespace_name + '/' + lease_->name; }

TENURE_INLINE void lease_lock::read(duration limit, const read_reply& reply) const {
  lease_->read(detail::deadline_in(limit), reply);
}

TENURE_INLINE void lease_lock::create(const record& value, duration limit, const write_reply& reply) const {
  lease_->create(value, detail::deadline_in(limit), reply);
}

TENURE_INLINE void lease_lock::replace(const store_version& expected, const record& value, duration limit,
                                       const write_reply& reply) const {
  lease_->replace(expected, value, detail::deadline_in(limit), reply);
}

TENURE_INLINE lease_lock::watch_handle lease_lock::watch(const watch_sink& sink) const {
  auto stream = std::make_shared<detail::kube::lease_stream>(lease_, sink);
  stream->open();
  return stream;
}

TENURE_INLINE void lease_lock::read_history(const store_version& before, duration limit,
                                            const read_reply& reply) const {
  std::make_shared<detail::kube::lease_history>(lease_, before, detail::deadline_in(limit), reply)->start();
}

}  // namespace tenure::kubernetes
