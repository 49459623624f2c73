#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/detail/api/secret_values.hpp>
#include <tenure/text.hpp>

// Turns what went wrong with a request into a failure that says what to do.

namespace tenure::detail::kube {

/// A request in the terms of RBAC.
struct action {
  std::string_view verb{};
  std::string_view resource{};  ///< With its group and subresource, as in `leases.coordination.k8s.io`.
  std::string_view namespace_name{};
  std::string_view name{};

  [[nodiscard]] bool is_write() const noexcept { return verb != "get" && verb != "list" && verb != "watch"; }
  [[nodiscard]] bool writes_secret() const noexcept { return resource == "secrets" && is_write(); }

  [[nodiscard]] std::string scope() const {
    return namespace_name.empty() ? "" : " in namespace " + in_quotes(namespace_name);
  }

  /// As in `get pods "a" in namespace "b"`.
  [[nodiscard]] std::string describe() const {
    return std::string{verb} + ' ' + printable(resource) + (name.empty() ? "" : ' ' + in_quotes(name)) + scope();
  }

  [[nodiscard]] failure failed(errc code, const std::string& cause, bool may_have_committed) const {
    return {code, "cannot " + describe() + ": " + cause, may_have_committed};
  }
};

/// What a server said, fit for an error: short, printable, and without our credentials, which a gateway may echo.
inline std::string quoted_safely(std::string text, const http::route* via) {
  constexpr std::size_t longest = 1000;
  const auto cut_at = [&](std::string_view secret) {
    const auto found = secret.empty() ? std::string::npos : text.find(secret);
    if (found != std::string::npos) text.replace(found, std::string::npos, "[credentials]");
  };
  if (via != nullptr) {
    cut_at(std::string_view{via->identity.bearer_token}.substr(0, 16));
    cut_at(via->identity.password);
    if (!via->identity.user.empty() || via->proxy) cut_at("Basic ");
  }
  // A server may quote a whole object, and name the cause after it.
  if (text.size() > longest) text.replace(longest / 2, text.size() - longest, " [...] ");
  return printable(trimmed(text));
}

constexpr errc code_for(int status) noexcept {
  switch (status) {
    case 401: return errc::unauthenticated;
    case 403: return errc::forbidden;
    case 429: return errc::throttled;
    case 408:
    case 504: return errc::timed_out;
    default: return status >= 500 ? errc::unavailable : errc::rejected;
  }
}

/// The failure for a reply that has a fault, or a status that the caller has no use for.
inline failure explain(const action& asked, const http::response& reply) {
  if (reply.fault) return asked.failed(reply.fault->code, reply.fault->message, reply.fault->may_have_committed);

  json status;
  if (parse_object(reply.body, status)) status["message"] = reply.body;
  if (asked.writes_secret()) withhold_secret_values(reply.status, status);
  const bool is_page = trimmed(reply.body).starts_with('<');
  const auto said = quoted_safely(text_member(status, "message"), reply.via);
  auto cause = reply.via->describe() + " answered HTTP " + std::to_string(reply.status);
  if (!said.empty()) cause += is_page ? " with an HTML page" : " (" + said + ')';

  if (reply.status / 100 == 3) cause += "; redirects are not followed, so give the API server's own address";
  if (reply.status == 401) {
    cause += "; the credentials come from " + reply.via->identity_note + "; put valid ones there";
    if (reply.via->identity_note.starts_with("the service account")) {
      cause += ", unless this Pod has been deleted: a deletion by force revokes its token while it still runs";
    }
  }
  if (reply.status == 403 && said.find(" cannot " + std::string{asked.verb} + " resource ") != std::string::npos) {
    cause += "; grant \"" + std::string{asked.verb} + "\" on " + printable(asked.resource) + asked.scope();
  }
  const bool refused = reply.status >= 300 && reply.status < 500 && reply.status != 408;
  auto fault = asked.failed(code_for(reply.status), cause, !refused || reply.resent);
  fault.retry_after = reply.retry_after;
  return fault;
}

/// The failure for a successful reply that is of no use. `reason` continues "the reply".
inline failure unreadable(const action& asked, const http::response& reply, const std::string& reason) {
  return asked.failed(errc::corrupt, "the reply from " + reply.via->describe() + ' ' + reason, true);
}

/// The API server's own word that there is no such Lease, as opposed to a 404 from something in front of it.
inline bool says_no_lease(const http::response& reply) {
  json status;
  if (reply.fault || reply.status != 404 || parse_object(reply.body, status)) return false;
  const auto missing = text_member(member(status, "details"), "kind");
  return text_member(status, "reason") == "NotFound" && (missing == "leases" || missing == "namespaces");
}

/// One line of a watch.
struct watch_line {
  std::string type;
  json object;
  std::optional<failure> fault;  ///< For an ERROR event, or a line that cannot be read.
  bool expired = false;          ///< The fault is that the version to watch from is too old.

  watch_line(const action& asked, std::string_view line) {
    json document;
    if (const auto reason = parse_object(line, document, max_page_values)) {
      fault = asked.failed(errc::corrupt, "a line of the watch " + *reason, false);
      return;
    }
    type = text_member(document, "type");
    object = std::move(document["object"]);
    if (type == "ERROR") {
      const auto* const number = member(object, "code").get_ptr<const json::number_unsigned_t*>();
      const int status = number != nullptr && *number < 600 ? static_cast<int>(*number) : 500;
      expired = status == 410;
      const auto said = quoted_safely(text_member(object, "message"), nullptr);
      fault = asked.failed(expired ? errc::unavailable : code_for(status),
                           "the server ended the watch with " + std::to_string(status) + " (" + said + ')', false);
    } else if (!object.is_object() ||
               (type != "ADDED" && type != "MODIFIED" && type != "DELETED" && type != "BOOKMARK")) {
      fault = asked.failed(errc::corrupt, "a line of the watch is not an event", false);
    }
  }
};

}  // namespace tenure::detail::kube
