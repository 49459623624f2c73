#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/text.hpp>

// What every call of a client does above its backend, on the calling thread: checks, retries and pages.

namespace tenure::detail::kube {

/// The pauses between the attempts of one call. They count in full against its time, even on a backend that does not
/// sleep.
class retry_pauses {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  retry_pauses(backend& api, std::stop_token stop, time_point deadline)
      : api_{api}, stop_{std::move(stop)}, deadline_{deadline} {}

  /// False if the call was stopped, or would have no time left afterwards. *Finish* cuts it short.
  [[nodiscard]] bool pause(duration span) {
    resumes_at_ = std::max(resumes_at_, std::chrono::steady_clock::now()) + span;
    const term* const during = api_.term_of_call();
    // First, so that a *finish* from now on either limits the pause or cuts it short.
    const either_stop cut_short{stop_, is_finishing() ? std::stop_token{} : finish_of(during)};
    if (resumes_at_ >= deadline_ || span > longest_wait(during)) return false;
    api_.pause(span, cut_short.token());
    return !stop_.stop_requested();
  }

  [[nodiscard]] bool is_finishing() const noexcept {
    const term* const during = api_.term_of_call();
    return during != nullptr && during->finishing();
  }

 private:
  backend& api_;
  std::stop_token stop_;
  time_point deadline_;
  time_point resumes_at_;
};

/// Why the request's path cannot be sent. The server decodes a path before it splits it, so encoding is no cure.
inline std::optional<failure> check_path(const api_request& request) {
  std::optional<failure> fault;
  const auto check = [&](const std::string& role, std::string_view text) {
    if (fault || (!text.empty() && text != "." && text != ".." && text.find_first_of("/%") == std::string_view::npos))
      return;
    fault =
        request.failed(errc::rejected, "the " + role + ' ' + in_quotes(text) +
                                           R"( is not valid: it may not be empty, "." or "..", or hold '/' or '%')");
  };
  const auto& target = request.target;
  std::string_view version = target.api_version;
  if (version.find('/') != std::string_view::npos) check("API group", take_field(version, '/'));
  check("api_version", version);
  if (!target.namespace_name.empty()) check("namespace", target.namespace_name);
  check("plural", target.plural);
  if (!target.subresource.empty()) check("subresource", target.subresource);

  const auto verb = request.verb;
  const bool is_on_collection = verb == "list" || verb == "watch" || verb == "deletecollection";
  if (!is_on_collection && (verb != "create" || !target.subresource.empty())) check("name", request.name);
  if (!fault && is_on_collection && !target.subresource.empty()) {
    fault = request.failed(errc::rejected, "a subresource needs an object's name");
  }
  return fault;
}

/// Marks a 404 that is not the API server's word that an object, or its namespace, is missing.
inline void note_missing_route(backend& api, const api_request& request, kubernetes::response& reply) {
  if (reply.status != 404 || !reply.error) return;
  const auto& target = request.target;
  if (text_member(member(reply.body, "details"), "name").empty()) {
    reply.refusal = kubernetes::refusal::no_route;
    reply.error->message += "; the server has no such resource: check its api_version and plural, that it is installed";
    reply.error->message += target.namespace_name.empty() ? ", and give its namespace_name if the kind has namespaces"
                                                          : ", and that the kind has namespaces";
    return;
  }
  // For a subresource that a custom resource lacks, the server says that the object is missing.
  if (target.subresource.empty() || target.api_version.find('.') == std::string::npos) return;
  if (api.send({.verb = "get",
                .target = {target.api_version, target.plural, target.namespace_name},
                .name = request.name,
                .stop = request.stop,
                .deadline = request.deadline,
                .during = request.during})) {
    reply.refusal = kubernetes::refusal::no_route;
    reply.error->message += "; the object exists, but its kind has no subresource " + in_quotes(target.subresource);
  }
}

inline kubernetes::response grace_is_over(const api_request& request) {
  return {.error = request.failed(errc::timed_out, "the grace period is nearly over")};
}

/// Sends a request. As in client-go, it is sent again only if the reply has a `Retry-After`, and at most ten times.
/// A retry must also be safe and have time, and none is made once the caller's term is finishing.
inline kubernetes::response perform(backend& api, api_request request) {
  constexpr int most_retries = 10;
  if (auto fault = check_path(request)) return {.error = std::move(fault)};
  if (request.stop.stop_requested()) return {.error = request.failed(errc::unavailable, "the call was stopped")};
  request.during = api.term_of_call();
  if (longest_wait(request.during) < std::chrono::milliseconds{1} && !request.during->lost())
    return grace_is_over(request);
  retry_pauses pauses{api, request.stop, request.deadline};
  for (int retries = 0;; ++retries) {
    auto reply = api.send(request);
    note_missing_route(api, request, reply);
    if (!reply.error || (reply.error->may_have_committed && request.is_write())) return reply;
    const auto wait = reply.error->retry_after;
    if (wait == duration::zero() || retries == most_retries) return reply;
    if (pauses.is_finishing() || !pauses.pause(wait) || pauses.is_finishing()) return api.give_up(request, reply);
  }
}

/// A request on the objects that `which` selects.
inline api_request selecting(std::string_view verb, const kubernetes::resource& what,
                             const kubernetes::list_options& which, std::stop_token stop) {
  api_request request{.verb = verb, .target = what, .stop = std::move(stop)};
  if (!which.label_selector.empty()) request.query["labelSelector"] = which.label_selector;
  if (!which.field_selector.empty()) request.query["fieldSelector"] = which.field_selector;
  return request;
}

/// Reads a list page by page.
class pager {
 public:
  /// Gets each page, whose `items` is an array of objects with their `apiVersion` and `kind`. A page that `is_first`
  /// voids those before it, whose snapshot the server no longer has.
  using page_handler = std::function<void(kubernetes::response& page, bool is_first)>;

  pager(backend& api, const kubernetes::resource& what, const kubernetes::list_options& which, std::stop_token stop)
      : api_{api}, request_{selecting("list", what, which, std::move(stop))}, page_size_{which.page_size} {}

  /// Gives the last page as `on_page` left it, or the failure.
  kubernetes::response read(duration limit_of_page, std::chrono::steady_clock::time_point deadline,
                            const page_handler& on_page) {
    constexpr int most_restarts = 3;
    int restarts = 0;
    std::string position;
    while (true) {
      auto page = read_page(position, std::min(deadline, deadline_in(limit_of_page)));
      if (page.status == 410 && ++restarts <= most_restarts) {
        position.clear();
        continue;
      }
      if (!page) return page;
      auto next = metadata_text(page.body, "continue");
      if (!complete_items(page.body) || (!next.empty() && next == position)) {
        return {.status = page.status, .error = request_.failed(errc::corrupt, "the reply is not a page of a list")};
      }
      on_page(page, position.empty());
      if (next.empty()) return page;
      position = std::move(next);
    }
  }

 private:
  /// Asks for fewer objects when so many make a page that is past a limit.
  kubernetes::response read_page(const std::string& position, std::chrono::steady_clock::time_point deadline) {
    request_.deadline = deadline;
    request_.query.erase("continue");
    if (!position.empty()) request_.query["continue"] = position;
    while (true) {
      request_.query["limit"] = std::to_string(page_size_);
      auto page = perform(api_, request_);
      const bool is_too_large = page.error && page.error->code == errc::corrupt &&
                                page.error->message.find(" is past the limit ") != std::string::npos;
      if (!is_too_large || page_size_ <= 1) return page;
      page_size_ = (page_size_ + 7) / 8;
    }
  }

  /// False if it is no page.
  static bool complete_items(json& page) {
    const json type = type_of_items(page);
    if (type.contains("kind") && page["items"].is_null()) page["items"] = json::array();
    if (!member(page, "items").is_array()) return false;
    for (json& item : page["items"]) {
      if (!member(item, "metadata").is_object()) return false;
      item.insert(type.begin(), type.end());
    }
    return true;
  }

  backend& api_;
  api_request request_;
  std::size_t page_size_;
};

}  // namespace tenure::detail::kube
