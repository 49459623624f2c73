#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <tenure/etcd/detail/gateway.hpp>
#include <tenure/etcd/detail/stored_key.hpp>
#include <tenure/etcd/detail/wire.hpp>
#include <tenure/lock/reply.hpp>

namespace tenure::detail::etcd {

/// One watch: a read, then etcd's events from the revision after it. Only its handle keeps it alive. Or else one replay
/// of the key's past. Its steps run one after another, on the transport's threads.
///
/// etcd checks the token only when a watch opens, so an open one outlives it.
class key_stream : public std::enable_shared_from_this<key_stream> {
 public:
  key_stream(std::shared_ptr<stored_key> key, watch_sink sink) : key_{std::move(key)}, sink_{std::move(sink)} {}
  key_stream(const key_stream&) = delete;
  key_stream& operator=(const key_stream&) = delete;
  ~key_stream() {
    if (exchange_) key_->members().carrier().cancel(member_, *exchange_);
  }

  [[nodiscard]] static std::shared_ptr<key_stream> open(const std::shared_ptr<stored_key>& key,
                                                        const watch_sink& sink) {
    auto stream = std::make_shared<key_stream>(key, sink);
    stream->start();
    return stream;
  }

  /// Replays the key's past up to `before`, as far as it has not been compacted away. If all of it has, that is
  /// `rejected`.
  static void read_history(const std::shared_ptr<stored_key>& key, const store_version& before, duration limit,
                           const read_reply& reply) {
    // etcd reads every revision of every key in the span, and by default it compacts nothing.
    constexpr std::uint64_t most_revisions = 50'000;
    const auto last = before.to_integer().value_or(0);
    const auto stream = std::make_shared<key_stream>(key, watch_sink{reply});
    stream->first_revision_ = last > most_revisions ? last - most_revisions : 1;
    stream->past_ = {before, key->deadline_in(limit), stream};
    stream->start();
  }

 private:
  static constexpr std::chrono::seconds opening_limit{30};
  /// For a watch that has been quiet: its member may have died, and then another must be found.
  static constexpr std::chrono::seconds reopening_limit{4};

  struct replay {
    store_version before;
    time_point deadline;
    std::shared_ptr<key_stream> unanswered;  // A replay has no handle, and keeps itself alive until it has answered.
    std::optional<snapshot> earlier{};
  };

  [[nodiscard]] time_point deadline_in(duration limit) const {
    return past_ ? past_->deadline : key_->deadline_in(limit);
  }

  void start() {
    key_->read(deadline_in(opening_limit), [weak = weak_from_this()](const key_state& present) {
      if (const auto self = weak.lock()) self->follow(present);
    });
  }

  void follow(const key_state& present) {
    if (std::holds_alternative<failure>(present.result)) return report(present.result);
    member_ = present.from;
    if (!past_) {
      report(present.result);
      first_revision_ = present.store_revision.to_integer().value_or(0) + 1;
    }
    subscribe(opening_limit);
  }

  void subscribe(duration limit) {
    const auto deadline = deadline_in(limit);
    auto take = [weak = weak_from_this(), deadline](const token_keeper::grant& given) {
      const auto self = weak.lock();
      if (!self) return;
      if (given.fault) return self->report(*given.fault);
      self->submit(given.token, deadline);
    };
    key_->members().tokens().get(member_, deadline, std::move(take));
  }

  void submit(const std::string& token, time_point deadline) {
    const auto start =
        R"(,"start_revision":")" + std::to_string(first_revision_) + (past_ ? R"(","prev_kv":true)" : "\"");
    exchange_ = make_post(watch_path, R"({"create_request":{)" + key_->field() + start + "}}", deadline);
    exchange_->authorization = token_ = token;
    exchange_->stream_deadline = past_ ? deadline : time_point::max();
    exchange_->on_line = [weak = weak_from_this()](std::string_view line) {
      const auto self = weak.lock();
      return self && self->take_line(line);
    };
    exchange_->on_done = [weak = weak_from_this()](const http::response& reply) {
      if (const auto self = weak.lock()) self->end(reply);
    };
    key_->members().carrier().submit(member_, exchange_);
  }

  /// False ends the stream.
  bool take_line(std::string_view line) {
    const auto take = [&](const json& message) { return take_message(message, line); };
    fault_ = decode_reply<std::optional<failure>>(parse_reply(line), take);
    return !fault_;
  }

  std::optional<failure> take_message(const json& message, std::string_view line) {
    if (message.contains("error")) return ended(error_words(message, line));
    const auto& result = message.at("result");
    if (result.value("canceled", false)) return cancelled(result);
    for (const auto& event : member(result, "events")) {
      std::string ignored;
      if (event.contains("prev_kv")) report_if_record(key_->decode_pair(event.at("prev_kv"), ignored));
      auto state = event.value("type", "PUT") == "DELETE" ? absent{} : key_->decode_pair(event.at("kv"), ignored);
      if (auto* fault = std::get_if<failure>(&state); fault != nullptr && !past_) return std::move(*fault);
      if (const auto seen = store_version::parse(event.at("kv").value("mod_revision", ""))) {
        first_revision_ = seen->to_integer().value_or(0) + 1;
      }
      past_ ? report_if_record(std::move(state)) : report(std::move(state));
    }
    return std::nullopt;
  }

  /// A value that could not be decoded had no holder.
  void report_if_record(read_result state) {
    if (std::holds_alternative<snapshot>(state)) report(std::move(state));
  }

  /// A replay answers once: when it fails, or when it reaches a record that the caller has seen.
  void report(read_result state) {
    if (!past_) return sink_(std::move(state));
    auto& earlier = past_->earlier;
    auto* const found = std::get_if<snapshot>(&state);
    if (found != nullptr && found->version < past_->before) {
      if (!earlier || supersedes(found->value, earlier->value)) earlier = std::move(*found);
    } else if (std::exchange(past_->unanswered, nullptr)) {
      if (found != nullptr) state = earlier ? read_result{*earlier} : absent{};
      sink_(std::move(state));
    }
  }

  failure cancelled(const json& result) {
    if (past_ && result.contains("compact_revision")) {
      const auto oldest = revision_at(result, "compact_revision").to_integer().value_or(0);
      was_compacted_ = oldest > first_revision_ && oldest <= past_->before.to_integer().value_or(0);
      first_revision_ = oldest;
      return {errc::rejected, "etcd has compacted the key's history", false};
    }
    const auto reason = result.value("cancel_reason", "it fell behind");
    // Early releases of etcd 3.4 say "permission denied" of any token that they do not take.
    const bool is_about_token = refusal_in(reason) == refusal::needs_token || reason.ends_with("permission denied");
    token_was_refused_ = is_about_token && result.value("created", false);
    return ended(reason);
  }

  void end(const http::response& reply) {
    if (reply.in_doubt || std::exchange(was_compacted_, false)) {
      fault_.reset();
      return subscribe(reopening_limit);
    }
    auto& tokens = key_->members().tokens();
    if (std::exchange(token_was_refused_, false) && tokens.has_account() && new_tokens_left_ > 0) {
      --new_tokens_left_;
      tokens.forget(token_);
      fault_.reset();
      return subscribe(opening_limit);
    }
    key_->members().distrust(member_);
    if (fault_) return report(*fault_);
    if (reply.fault || reply.status != 200) return report(read_answer(reply, token_).fault.value());
    report(ended(reply.body.empty() ? "it closed the stream" : error_words(parse_reply(reply.body), reply.body)));
  }

  [[nodiscard]] failure ended(const std::string& reason) const {
    return {errc::unavailable, "etcd ended the watch: " + safe_to_show(reason, token_)};
  }

  std::shared_ptr<stored_key> key_;
  watch_sink sink_;
  std::size_t member_ = 0;
  std::uint64_t first_revision_ = 0;
  std::shared_ptr<http::exchange> exchange_;
  std::string token_;
  std::optional<replay> past_;
  bool was_compacted_ = false;
  bool token_was_refused_ = false;
  int new_tokens_left_ = new_tokens_for_a_request;
  std::optional<failure> fault_;
};

}  // namespace tenure::detail::etcd
