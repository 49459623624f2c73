#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <memory>
#include <mutex>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/http/lane.hpp>
#include <tenure/detail/http/url.hpp>
#include <tenure/kubernetes/detail/api/limits.hpp>
#include <tenure/kubernetes/detail/api/status.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/client/write_in_flight.hpp>
#include <tenure/kubernetes/detail/connection.hpp>

namespace tenure::detail::kube {

/// An exchange that the calling thread waits for. Destroying it cancels the exchange, unless that is left running.
class call {
 public:
  /// If `request` has an `on_done`, that hears of the end before the calling thread does.
  call(http::lane& lane, std::shared_ptr<http::exchange> request) : lane_{lane}, request_{std::move(request)} {
    request_->on_done = [box = box_, first = std::move(request_->on_done)](const http::response& answer) {
      if (first) first(answer);
      std::unique_lock lock{box->mutex};
      box->answer = answer;
      box->answer->body = box->body = answer.body;
      lock.unlock();
      box->changed.notify_all();
    };
  }
  call(const call&) = delete;
  call& operator=(const call&) = delete;
  ~call() {
    if (!left_running_ && !is_answered_) lane_.cancel(*request_);  // Cancelling wakes the lane's thread.
  }

  void send() { lane_.submit(request_); }
  void resume() { lane_.resume(*request_); }

  /// Lets the exchange go on to its answer or its deadline, though nobody waits for it.
  void leave_running() noexcept { left_running_ = true; }

  /// Valid while the call lives. From the *finish* of `during`, it waits only as long as that term allows.
  http::response answer(const std::stop_token& stop, const term* during = nullptr) {
    const either_stop stop_or_finish{stop, finish_of(during)};
    is_answered_ = await_answer(stop_or_finish.token(), give_up_time());
    if (is_answered_) return *box_->answer;
    auto end_of_grace = deadline_in(longest_wait(during));
    // A loss that follows leaves less time.
    const either_stop stop_or_loss{stop, during != nullptr ? during->lost_token() : std::stop_token{}};
    await_answer(stop_or_loss.token(), std::min(give_up_time(), end_of_grace));
    end_of_grace = std::min(end_of_grace, deadline_in(longest_wait(during)));
    is_answered_ = await_answer(stop, std::min(give_up_time(), end_of_grace));
    if (is_answered_) return *box_->answer;
    if (stop.stop_requested()) return {.fault = failure{errc::unavailable, "the call was stopped"}};
    const auto* const why =
        end_of_grace < give_up_time() ? "no answer in the time that the stop leaves" : "no answer in time";
    return {.fault = failure{errc::timed_out, why}};
  }

 private:
  struct mailbox {
    std::mutex mutex;  // Guards all that follows, between the lane's thread and the caller's.
    std::condition_variable changed;
    std::optional<http::response> answer;  // Points into the next.
    std::string body;
  };

  bool await_answer(const std::stop_token& stop, http::clock::time_point deadline) {
    const auto wake = [this] {
      const std::lock_guard lock{box_->mutex};
      box_->changed.notify_all();
    };
    const std::stop_callback on_stop{stop, wake};
    std::unique_lock lock{box_->mutex};  // After the callback, whose destructor waits for it to run.
    box_->changed.wait_until(lock, deadline, [&] { return box_->answer || stop.stop_requested(); });
    return box_->answer.has_value();
  }

  /// The lane keeps the deadline, and says more about it. This one is for a lane that is stuck in a resolver.
  [[nodiscard]] http::clock::time_point give_up_time() const noexcept {
    constexpr std::chrono::milliseconds grace{500};
    return std::min(std::max(request_->deadline, request_->stream_deadline), http::clock::time_point::max() - grace) +
           grace;
  }

  http::lane& lane_;
  std::shared_ptr<http::exchange> request_;
  std::shared_ptr<mailbox> box_ = std::make_shared<mailbox>();
  bool left_running_ = false;
  bool is_answered_ = false;
};

/// A real API server. The lanes carry the bytes, and the calling thread decodes them.
class http_backend final : public backend {
 public:
  explicit http_backend(std::shared_ptr<connection> link) noexcept : connection_{std::move(link)} {}

  [[nodiscard]] kubernetes::response send(const api_request& request) override {
    call open{connection_->client_requests, exchange_for(request)};
    open.send();
    auto answer = open.answer(request.stop, request.during);
    if (answer.fault && request.in_flight) {
      // The release waits for the answer to a write that is out, even if its caller does not.
      answer.fault->may_have_committed = request.in_flight->stop_sending();
      if (answer.fault->may_have_committed) open.leave_running();
    }
    return decode(request, answer);
  }

  [[nodiscard]] std::unique_ptr<stream> open(const api_request& request, const stream_address& to) override {
    auto exchange = exchange_for(request);
    exchange->max_bytes = max_object_bytes;  // For a refusal.
    exchange->stream_deadline = http::clock::time_point::max();
    exchange->silence_limit = http::longest_quiet;
    if (request.verb == "watch") connection_->limit_client_watch(*exchange, request.lifetime);
    exchange->on_bytes = [to](std::string_view bytes) { return to.inbox->offer(to.id, bytes); };
    exchange->on_done = [to](const http::response& /*answer*/) { to.inbox->put(to.id, {}); };
    return std::make_unique<http_stream>(*this, request, std::move(exchange));
  }

  [[nodiscard]] std::string server() const override { return connection_->server; }

 private:
  class http_stream final : public stream {
   public:
    http_stream(const http_backend& of, api_request request, std::shared_ptr<http::exchange> exchange)
        : of_{of}, request_{std::move(request)}, call_{of.connection_->client_watches, std::move(exchange)} {
      call_.send();
    }

    void resume() override { call_.resume(); }

    [[nodiscard]] kubernetes::response outcome() override {
      const auto answer = call_.answer({});
      if (answer.in_doubt) return {};
      if (answer.fault || answer.status != 200) return of_.decode(request_, answer);
      of_.connection_->note_warnings({request_.verb, request_.rbac_name(), request_.target.namespace_name}, answer);
      return {.status = 200};
    }

   private:
    const http_backend& of_;
    api_request request_;
    call call_;
  };

  static std::string_view method_for(std::string_view verb) noexcept {
    if (verb == "create") return "POST";
    if (verb == "update") return "PUT";
    if (verb == "patch") return "PATCH";
    return verb.starts_with("delete") ? "DELETE" : "GET";
  }

  static std::string path_of(const api_request& request) {
    const auto& target = request.target;
    std::string_view version = target.api_version;
    const bool has_group = version.find('/') != std::string_view::npos;
    std::string path = has_group ? "/apis" : "/api";
    const auto add = [&path](std::string_view segment) {
      if (!segment.empty()) path += '/' + http::percent_encoded(segment);
    };
    if (has_group) add(take_field(version, '/'));
    add(version);
    if (!target.namespace_name.empty()) add("namespaces");
    add(target.namespace_name);
    add(target.plural);
    add(request.name);
    add(target.subresource);
    char separator = '?';
    for (const auto& [key, value] : request.query) {
      path += std::exchange(separator, '&') + key + '=' + http::percent_encoded(value);
    }
    return path;
  }

  static std::shared_ptr<http::exchange> exchange_for(const api_request& request) {
    auto exchange = std::make_shared<http::exchange>();
    exchange->method = method_for(request.verb);
    exchange->content_type = request.content_type;
    if (request.target.metadata_only) {
      exchange->accept = gives_a_list(request)
                             ? "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
                             : "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
    }
    // As in client-go. The server compresses only a large reply, and a kubeconfig can turn that off.
    exchange->accepts_gzip = request.verb == "list";
    exchange->path = path_of(request);
    exchange->body = request.body;
    exchange->headers = request.headers;
    exchange->deadline = request.deadline;
    exchange->max_bytes = gives_a_list(request) ? max_page_bytes : max_object_bytes;
    if (const auto& write = request.in_flight) {
      exchange->may_send = [write] { return write->may_send(); };
      exchange->on_done = [write](const http::response& answer) { write->end(is_final(answer)); };
    }
    return exchange;
  }

  static bool gives_a_list(const api_request& request) noexcept {
    return request.verb == "list" || request.verb == "deletecollection";
  }

  /// Whether the API server is done with the request. It may not be when a gateway in front of it gives up, or when
  /// it reports a timeout itself.
  static bool is_final(const http::response& answer) noexcept {
    if (answer.fault || answer.status == 408 || answer.status == 504) return false;
    return answer.status < 500 || answer.body.find(R"("Status")") != std::string_view::npos;
  }

  [[nodiscard]] kubernetes::response decode(const api_request& request, const http::response& answer) const {
    const auto resource = request.rbac_name();
    const action asked{request.verb, resource, request.target.namespace_name, request.name};
    if (answer.fault) return {.error = explain(asked, answer)};
    connection_->note_warnings(asked, answer);
    kubernetes::response reply{.status = answer.status};
    const auto reason =
        gives_a_list(request) ? parse_page(request, answer.body, reply) : parse_object(answer.body, reply.body);
    if (answer.status / 100 != 2) {
      reply.error = explain(asked, answer);
      if (asked.writes_secret() && !reason) withhold_secret_values(answer.status, reply.body);
    } else if (reason && answer.status != 204) {
      reply.error = unreadable(asked, answer, *reason);
    }
    return reply;
  }

  std::shared_ptr<connection> connection_;
};

}  // namespace tenure::detail::kube
