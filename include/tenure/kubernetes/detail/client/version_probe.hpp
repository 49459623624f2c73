#pragma once

#include <algorithm>
#include <chrono>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/kubernetes/detail/client/requests.hpp>

namespace tenure::detail::kube {

/// Asks which version the store of a collection has reached. It lists one name that no object has, which the server
/// answers from one key, however many objects there are. That needs only the right to `list` the collection.
class version_probe {
 public:
  version_probe(const kubernetes::resource& what, const kubernetes::list_options& which, std::stop_token stop)
      : request_{.verb = "list", .target = what, .stop = std::move(stop)}, guesses_scope_{what.namespace_name.empty()} {
    // A right may be limited to one name.
    const bool names_one = which.field_selector.find("metadata.name=") != std::string::npos;
    request_.query["fieldSelector"] = names_one ? which.field_selector : "metadata.name=tenure-version-probe";
    request_.query["limit"] = "1";
    // Without a namespace, the server would search them all for that name.
    if (guesses_scope_) request_.target.namespace_name = "default";
  }

  /// The version is the `resourceVersion` of the body.
  [[nodiscard]] kubernetes::response ask(backend& api) {
    const auto began = std::chrono::steady_clock::now();
    request_.deadline = began + limit_;
    auto reply = perform(api, request_);
    limit_ = std::clamp<duration>(2 * (std::chrono::steady_clock::now() - began), shortest_limit, 4 * shortest_limit);
    if (reply.status != 404 || !std::exchange(guesses_scope_, false)) return reply;
    request_.target.namespace_name.clear();  // The kind has no namespaces.
    return perform(api, request_);
  }

 private:
  /// Short, since the watch waits for the answer, and the request may go out on a connection that is dead.
  static constexpr duration shortest_limit = std::chrono::seconds{3};

  api_request request_;
  bool guesses_scope_;
  duration limit_ = shortest_limit;
};

}  // namespace tenure::detail::kube
