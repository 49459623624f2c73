#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/term/work_scope.hpp>
#include <tenure/kubernetes/detail/api/status.hpp>
#include <tenure/kubernetes/detail/client/stream.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure::detail::kube {

class write_in_flight;

/// Empty for the core group.
inline std::string group_of(const std::string& api_version) {
  const auto slash = api_version.find('/');
  return slash == std::string::npos ? std::string{} : api_version.substr(0, slash);
}

/// One request of a client. By the time that a backend sees it, each part of its path is known to be valid.
struct api_request {
  /// As RBAC has it: get, list, watch, create, update, patch, delete or deletecollection. Points at a literal.
  std::string_view verb{};
  kubernetes::resource target{};
  std::string name{};                                  ///< Empty for the collection itself.
  std::map<std::string, std::string> query{};          ///< Not encoded.
  std::string_view content_type = "application/json";  ///< Points at a literal.
  std::string body{};                                  ///< JSON, or empty.
  std::stop_token stop{};
  std::chrono::steady_clock::time_point deadline = std::chrono::steady_clock::time_point::max();
  std::vector<std::string> headers{};  ///< Each `Name: value`.
  /// Set for a write of a term. A backend that may wait before it sends must ask this at the moment of sending.
  std::shared_ptr<write_in_flight> in_flight{};
  /// The term whose work waits for the answer. From its *finish*, a backend waits only for its `longest_wait`.
  const term* during = nullptr;
  bool is_guarded = false;        ///< A precondition or a fence keeps this write from undoing a later one.
  duration lifetime = unbounded;  ///< After which the server is to end a watch.

  [[nodiscard]] bool is_write() const noexcept { return action{verb}.is_write(); }

  /// The resource with its group and subresource, as in `deployments.apps/scale`.
  [[nodiscard]] std::string rbac_name() const {
    std::string text = target.plural;
    if (const auto group = group_of(target.api_version); !group.empty()) text += '.' + group;
    if (!target.subresource.empty()) text += '/' + target.subresource;
    return text;
  }

  /// A failure whose message says what was asked, and then `cause`.
  [[nodiscard]] failure failed(errc code, const std::string& cause, bool may_have_committed = false) const {
    return action{verb, rbac_name(), target.namespace_name, name}.failed(code, cause, may_have_committed);
  }
};

/// A stop token that is stopped when either of two is, for as long as this lives.
class either_stop {
 public:
  either_stop(const std::stop_token& first, const std::stop_token& second)
      : first_{first, relay{source_}}, second_{second, relay{source_}} {}

  [[nodiscard]] std::stop_token token() const noexcept { return source_.get_token(); }

 private:
  struct relay {
    std::stop_source to;
    void operator()() noexcept { to.request_stop(); }
  };

  std::stop_source source_;
  std::stop_callback<relay> first_;
  std::stop_callback<relay> second_;
};

/// How long the library may keep that term's work waiting, from now.
inline duration longest_wait(const term* during) {
  return during != nullptr ? access::state(*during)->longest_wait() : unbounded;
}

/// Stopped at that term's *finish*, or never.
inline std::stop_token finish_of(const term* during) {
  return during != nullptr ? during->finish_token() : std::stop_token{};
}

/// The response for a whole reply that no HTTP carried. After an error, `body` is a Status.
inline kubernetes::response reply_to(const api_request& request, int status, json body) {
  kubernetes::response reply{.status = status, .body = std::move(body)};
  if (status / 100 == 2) return reply;
  if (action{request.verb, request.rbac_name()}.writes_secret()) withhold_secret_values(status, reply.body);
  const auto cause = "the server answered HTTP " + std::to_string(status) + " (" +
                     quoted_safely(text_member(reply.body, "message"), nullptr) + ')';
  reply.error = request.failed(code_for(status), cause, status >= 500 || status == 408);
  return reply;
}

/// A conflict that the library finds itself, before it sends `request`.
inline kubernetes::response conflict_for(const api_request& request, const std::string& why) {
  return {
      .status = 409, .body = {{"reason", "Conflict"}, {"message", why}}, .error = request.failed(errc::rejected, why)};
}

/// What a client stands on: an API server, or a stand-in for one. It sends each request once, and leaves retries and
/// pages to its caller. Thread-safe; its members block the calling thread.
class backend {
 public:
  backend() = default;
  backend(const backend&) = delete;
  backend& operator=(const backend&) = delete;
  virtual ~backend() = default;

  /// Anything but a watch. For a list, one page.
  [[nodiscard]] virtual kubernetes::response send(const api_request& request) = 0;

  /// Begins a list or a watch, and does not block. A list's deadline is for the start of its reply.
  [[nodiscard]] virtual std::unique_ptr<stream> open(const api_request& /*request*/, const stream_address& /*to*/) {
    throw std::logic_error{"a client that is not connected cannot watch"};
  }

  /// Whether it is a stand-in, which has put all that there is into the inbox when `open` returns, and ends no watch.
  [[nodiscard]] virtual bool is_in_memory() const noexcept { return false; }

  /// Tells one API server from another.
  [[nodiscard]] virtual std::string server() const = 0;

  /// The term whose work a call on this thread is part of, or null.
  [[nodiscard]] virtual const term* term_of_call() const noexcept { return work_scope::current(); }

  /// What the caller gets if `reply` asks for a retry that cannot be waited for.
  [[nodiscard]] virtual kubernetes::response give_up(const api_request& /*request*/, kubernetes::response reply) const {
    return reply;
  }

  /// Every sleep of a client. True if the whole time passed without a stop.
  virtual bool pause(duration span, std::stop_token stop) {
    std::mutex mutex;
    std::unique_lock lock{mutex};
    std::condition_variable_any{}.wait_until(lock, stop, deadline_in(span), [] { return false; });
    return !stop.stop_requested();
  }
};

}  // namespace tenure::detail::kube
