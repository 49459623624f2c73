#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/http/url.hpp>
#include <tenure/kubernetes/detail/api/status.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/call.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/client/write_in_flight.hpp>
#include <tenure/kubernetes/detail/connection.hpp>

namespace tenure::detail::kube {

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
    // Lists shrink to a tenth, except those of Secrets, whose data is random.
    exchange->accepts_gzip =
        request.verb == "list" && (request.target.plural != "secrets" || request.target.metadata_only);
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
