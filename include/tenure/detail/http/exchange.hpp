#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/http/route.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/time.hpp>

namespace tenure::detail::http {

/// How an exchange ended. It is valid only during the call that gets it.
struct response {
  std::optional<failure> fault{};  ///< Set unless a whole reply came.
  int status = 0;
  std::string_view body{};  ///< Of a stream that opened, only what followed the last newline.
  duration retry_after{};
  /// libcurl sends a request again if a reused connection dies before the reply. The first copy may have been
  /// applied, whatever `status` says of the second.
  bool resent = false;
  const route* via = nullptr;                 ///< Set whenever `status` is.
  bool withheld = false;                      ///< The fault is that `may_send` said no.
  bool in_doubt = false;                      ///< The fault is only that the stream's connection may have died.
  std::shared_ptr<const route> kept_route{};  ///< Keeps `via` alive, also in a copy.
  std::vector<std::string> warnings{};        ///< The values of the `Warning` headers.
};

/// The requests that one client makes about one lock, where each takes over from those before it. They use one lane,
/// which keeps here what it knows of them. Only that lane touches it, but for `watched`.
struct request_sequence {
  /// The latest request that still waits for a connection, as its place in the queue.
  std::optional<std::pair<clock::time_point, std::uint64_t>> waiting;
  /// While the lock is held, when the latest acknowledged write was submitted.
  std::optional<clock::time_point> renewed;
  bool unanswered = false;           ///< A request has gone out, and no answer has come since.
  std::atomic<bool> watched{false};  ///< The client has stood by for the lock.
};

/// How long a stream that may be quiet is trusted while its connection brings nothing.
inline constexpr duration longest_quiet = std::chrono::seconds{15};

/// What a request of a sequence does to the lock, if it succeeds.
enum class lock_effect { none, holds, releases };

/// One request and what to do with its reply. The callbacks run on the lane's thread, and must not throw or block.
struct exchange {
  // These three point at literals.
  std::string_view method = "GET";
  std::string_view accept = "application/json";
  std::string_view content_type = "application/json";

  std::string path;  ///< Encoded, with its query.
  std::string body;
  /// If not empty, the Authorization header's value, in place of the route's. It is sent over plain HTTP too.
  std::string authorization;
  /// Each as `Name: value`, after the route's. An `Impersonate-User` replaces all of the route's `Impersonate-`
  /// headers.
  std::vector<std::string> headers;

  bool accepts_gzip = false;
  bool is_for_lock = false;                    ///< A `sequence` implies that.
  std::shared_ptr<request_sequence> sequence;  ///< May be null.
  lock_effect effect = lock_effect::none;

  clock::time_point not_before;       ///< Until then it is held, and delays no other.
  clock::time_point deadline;         ///< For the whole reply, or for the headers of a stream.
  clock::time_point stream_deadline;  ///< For the end of a stream.
  /// If the server is bound to say something this often, a longer silence proves the stream's connection dead.
  /// Otherwise the stream may be quiet, and ends `in_doubt` after `longest_quiet`.
  std::optional<duration> silence_limit;
  std::size_t max_bytes = std::size_t{16} << 20U;  ///< Of the reply, or of each line of a stream.

  /// If set, it is asked at the last moment before each copy of the request is sent. False ends it, with a fault.
  std::function<bool()> may_send;

  /// If set, a 200 reply is a stream, and this gets each line that is not empty. False ends it, with a fault.
  std::function<bool(std::string_view)> on_line;

  /// The same for a reader that takes the bytes as they come. False says that it has no room for these: they come again
  /// after `lane::resume`, and until then the server has to wait.
  std::function<bool(std::string_view)> on_bytes;
  /// Called once, unless the exchange is cancelled or its lane ends first.
  std::function<void(const response&)> on_done;

  std::atomic<bool> cancelled{false};
};

}  // namespace tenure::detail::http
