#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/etcd/detail/wire.hpp>

namespace tenure::detail::etcd {

using time_point = http::clock::time_point;

/// All that the lock needs from outside itself: the time, and a way to each member of a cluster. It decides nothing,
/// so a simulation can take its place. Members are numbered from zero. Thread-safe; nothing blocks.
class transport {
 public:
  transport() = default;
  transport(const transport&) = delete;
  transport& operator=(const transport&) = delete;
  virtual ~transport() = default;

  [[nodiscard]] virtual std::size_t member_count() const noexcept = 0;

  /// `limit` from now, saturating.
  [[nodiscard]] virtual time_point deadline_in(duration limit) const noexcept = 0;

  virtual void submit(std::size_t member, std::shared_ptr<http::exchange> next) = 0;

  /// Ends a submitted stream without a call.
  virtual void cancel(std::size_t member, http::exchange& stream) noexcept = 0;
};

inline constexpr std::string_view range_path = "/v3/kv/range";
inline constexpr std::string_view transaction_path = "/v3/kv/txn";
inline constexpr std::string_view watch_path = "/v3/watch";
inline constexpr std::string_view status_path = "/v3/maintenance/status";
inline constexpr std::string_view login_path = "/v3/auth/authenticate";

inline std::shared_ptr<http::exchange> make_post(std::string_view path, std::string body, time_point deadline) {
  auto post = std::make_shared<http::exchange>();
  post->method = "POST";
  post->path = path;
  post->body = std::move(body);
  post->deadline = deadline;
  post->is_for_lock = true;
  return post;
}

/// Sends one request to one member, and reads the reply. Thread-safe; callbacks come on the transport's threads.
class member_client : public std::enable_shared_from_this<member_client> {
 public:
  explicit member_client(std::unique_ptr<transport> carrier)
      : transport_{std::move(carrier)},
        has_answered_(transport_->member_count()),
        cluster_ids_(transport_->member_count()) {}

  [[nodiscard]] transport& carrier() const noexcept { return *transport_; }
  [[nodiscard]] std::size_t size() const noexcept { return has_answered_.size(); }
  [[nodiscard]] time_point now() const noexcept { return transport_->deadline_in({}); }

  [[nodiscard]] bool knows_cluster_of(std::size_t member) const noexcept { return cluster_ids_[member] != 0; }

  /// A fault while the members' latest replies name different clusters. Every reply then has it.
  [[nodiscard]] std::optional<failure> mixed_clusters() const {
    std::optional<std::size_t> first;
    for (std::size_t next = 0; next < size(); ++next) {
      if (!knows_cluster_of(next)) continue;
      if (!first) first = next;
      if (cluster_ids_[next] == cluster_ids_[*first]) continue;
      return failure{errc::rejected,
                     "etcd's endpoints " + std::to_string(*first + 1) + " and " + std::to_string(next + 1) +
                         " have different values of cluster_id, and each cluster would elect a leader; give the "
                         "members of only one"};
    }
    return std::nullopt;
  }

  void send(std::size_t member, std::shared_ptr<http::exchange> post, std::function<void(answer)> done) {
    post->max_bytes = max_reply_bytes;
    post->on_done = [self = shared_from_this(), member, token = post->authorization,
                     is_login = post->path == login_path, done = std::move(done)](const http::response& reply) {
      auto read = read_answer(reply, token, is_login);
      read.from = member;
      if (reply.status != 0) self->has_answered_[member] = true;
      if (read.fault && !self->has_answered_[member] && hung_up(*read.fault)) read.fault->message += only_grpc_advice;
      const auto cluster = text_member(detail::member(read.document, "header"), "cluster_id");
      if (std::uint64_t id = 0; parse_number(cluster, id)) self->note_cluster(member, id);
      if (!read.fault) read.fault = self->mixed_clusters();
      done(std::move(read));
    };
    transport_->submit(member, std::move(post));
  }

 private:
  /// A restore gives all members a new id, so what the others have said no longer counts.
  void note_cluster(std::size_t member, std::uint64_t id) {
    if (const std::uint64_t earlier = cluster_ids_[member]; earlier != 0 && earlier != id) {
      for (auto& each : cluster_ids_) each = 0;
    }
    cluster_ids_[member] = id;
  }

  static constexpr std::size_t max_reply_bytes = std::size_t{4} << 20U;
  static constexpr const char* only_grpc_advice =
      "; if etcdctl works with the same URL and files, this address serves only gRPC, so give the member's "
      "--listen-client-http-urls instead";

  /// The server took the request and gave no HTTP in return.
  static bool hung_up(const failure& fault) noexcept {
    return fault.code == errc::unavailable && fault.may_have_committed;
  }

  std::unique_ptr<transport> transport_;
  std::vector<std::atomic<bool>> has_answered_;          // Ever, in HTTP.
  std::vector<std::atomic<std::uint64_t>> cluster_ids_;  // 0 until the member has said.
};

}  // namespace tenure::detail::etcd
