#pragma once

#include <concepts>
#include <cstddef>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/http/base64.hpp>
#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/json.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/text.hpp>

// What the replies of etcd's JSON gateway mean, and what the user should do about an error. It writes bytes in base64
// and 64-bit numbers as strings, and omits what is zero, false or empty.
namespace tenure::detail::etcd {

/// `bytes` as a JSON value.
inline std::string bytes_text(std::string_view bytes) { return '"' + to_base64(bytes) + '"'; }

/// Throws for JSON of another shape, as does the reader below.
inline std::string bytes_at(const json& object, const char* name) {
  auto bytes = from_base64(object.value(name, std::string{}));
  if (!bytes) throw std::invalid_argument{"not base64"};
  return std::move(*bytes);
}

inline store_version revision_at(const json& object, const char* name) {
  const auto revision = store_version::parse(object.at(name).get<std::string>());
  if (!revision || !revision->to_integer()) throw std::invalid_argument{"not a revision"};
  return *revision;
}

/// Null unless `text` is a JSON object.
inline json parse_reply(std::string_view text) {
  json document;
  parse_object(text, document);
  return document;
}

inline failure not_from_etcd() {
  return {errc::corrupt, "the reply is not what etcd's JSON gateway sends; check the endpoints"};
}

/// What `read` makes of `document`, or a failure if that is not what etcd sends.
template <class Result, std::invocable<const json&> Read>
Result decode_reply(const json& document, Read read) {
  try {
    return read(document);
  } catch (const std::exception&) {
    return not_from_etcd();
  }
}

/// A refusal that concerns who we are, and says nothing bad about the member.
enum class refusal {
  none,
  needs_token,  ///< The token is missing, has expired, is unknown to this member, or is older than the roles.
  wrong_password,
  has_no_users,  ///< There is nothing to log in to.
};

/// A reply, parsed once.
struct answer {
  std::optional<failure> fault{};
  refusal why = refusal::none;
  json document{};
  bool resent = false;   ///< An earlier copy of the request may have been applied.
  std::size_t from = 0;  ///< The member that sent it.
};

/// The status that goes with these words differs between versions of etcd, so the words decide.
constexpr refusal refusal_in(std::string_view words) noexcept {
  for (const std::string_view stale :
       {"invalid auth token", "user name is empty", "revision of auth store is old", "revision in header is old"}) {
    if (words.ends_with(stale)) return refusal::needs_token;
  }
  if (words.ends_with("invalid user ID or password")) return refusal::wrong_password;
  return words.ends_with("authentication is not enabled") ? refusal::has_no_users : refusal::none;
}

/// The server's own words in an error, whose `body` parses as `document`.
inline std::string error_words(const json& document, std::string_view body) {
  const json& error = member(document, "error").is_object() ? member(document, "error") : document;
  return member(error, "message").is_string() ? text_member(error, "message") : std::string{trimmed(body)};
}

/// The start of `words`, fit for a log. Something in front of etcd may echo a request, so it stops short of `token`.
inline std::string safe_to_show(std::string_view words, std::string_view token) {
  constexpr std::size_t longest = 200;
  if (!token.empty()) words = words.substr(0, words.find(token.substr(0, 12)));
  return printable(words.substr(0, longest));
}

/// The gateway is a gRPC client of its own member. With TLS it presents the member's certificate, and the member may
/// refuse that. The words differ from one attempt to the next, so they are left out.
inline std::optional<std::string> gateway_tls_trouble(const http::response& reply, const json& document,
                                                      std::string_view words) {
  const bool is_from_grpc = reply.status == 503 && document.contains("code") && !words.starts_with("etcdserver:");
  if (!is_from_grpc || reply.via->server.scheme != "https") return std::nullopt;
  if (words.find("client certificate authentication failed") != std::string_view::npos) {
    return "--client-cert-allowed-hostname breaks its JSON gateway, whatever names the "
           "certificates have; drop the flag, and limit clients by --trusted-ca-file or by users and roles";
  }
  return "its JSON gateway cannot connect to the member itself. If this lasts, the member refuses its own certificate "
         "as a client's: issue --cert-file for clientAuth as well as serverAuth, from an authority in "
         "--trusted-ca-file, and do not set --client-cert-allowed-hostname";
}

inline std::string advice_for(int status, std::string_view words) {
  if (status == 404) {
    return "; the JSON gateway is off, though etcdctl may work. It needs etcd 3.4 or later with --enable-grpc-gateway, "
           "and a --config-file must say enable-grpc-gateway: true";
  }
  if (words.starts_with("CommonName of client")) {
    return "; with users and roles, the JSON gateway takes only a client certificate that has no common name. Issue "
           "one, and set user and password";
  }
  if (words.ends_with("user name is empty")) return "; the cluster has users and roles, so set user and password";
  if (status == 403) return "; give the user a role with: etcdctl role grant-permission ROLE readwrite KEY";
  return "";
}

/// The failure for a status other than 200.
inline failure explain_status(const http::response& reply, const json& document, std::string_view words,
                              const std::string& shown) {
  const auto cause = gateway_tls_trouble(reply, document, words).value_or(shown + advice_for(reply.status, words));
  failure fault{errc::unavailable,
                "etcd at " + reply.via->describe() + " answered HTTP " + std::to_string(reply.status) + ": " + cause,
                true, reply.retry_after};
  switch (refusal_in(words) != refusal::none ? 401 : reply.status) {
    case 429: fault.code = errc::throttled; return fault;  // Also a full database, which may have taken the write.
    case 401: fault.code = errc::unauthenticated; break;
    case 403: fault.code = errc::forbidden; break;
    case 404:
    case 400: fault.code = errc::rejected; break;
    default: return fault;
  }
  fault.may_have_committed = reply.resent;
  return fault;
}

/// A 200 from some other server is a fault too. No error shows the `token` or the password that the request carried.
inline answer read_answer(const http::response& reply, std::string_view token, bool sent_password = false) {
  if (reply.fault) return {.fault = reply.fault};
  answer read{.document = parse_reply(reply.body), .resent = reply.resent};
  if (reply.status == 200) {
    read.fault = decode_reply<std::optional<failure>>(read.document, [](const json& document) {
      revision_at(document.at("header"), "revision");
      return std::nullopt;
    });
    if (read.fault) read.fault->message = reply.via->describe() + ": " + read.fault->message;
    return read;
  }
  const auto words = error_words(read.document, reply.body);
  const bool may_show = !sent_password || words.starts_with("etcdserver: ");
  read.fault = explain_status(reply, read.document, words,
                              may_show ? safe_to_show(words, token) : "(its text might repeat the password)");
  read.why = refusal_in(words);
  return read;
}

}  // namespace tenure::detail::etcd
