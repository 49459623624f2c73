#pragma once

#include <algorithm>
#include <array>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/kubernetes/detail/api/json.hpp>

// When a server refuses a write to a Secret, it may quote the values that were sent and those that are stored, in any
// form, and so may a webhook or a gateway. Nobody can list those forms, so only words that are known to be safe are
// kept.

namespace tenure::detail::kube {

/// The phrases of `text` that name a cause, a field or who refused. Each is fixed, or holds one name.
inline std::string safe_phrases(std::string_view text) {
  using phrase = std::pair<std::string_view, std::string_view>;  // What comes before the name, and after it.
  constexpr auto known = std::to_array<phrase>({{"admission webhook \"", "\" denied the request"},
                                                {"failed calling webhook \"", "\""},
                                                {"ValidatingAdmissionPolicy '", "'"},
                                                {"denied request: tenure-fence: ", ""},
                                                {"unknown field \"", "\""},
                                                {"duplicate field \"", "\""},
                                                {"cannot unmarshal ", " "},
                                                {"into Go struct field ", " of type"},
                                                {".stringData.", ": expected string"},
                                                {".data.", ": expected string"},
                                                {": .", ": field not declared in schema"},
                                                {"illegal base64 data", ""},
                                                {"request is too large", ""},
                                                {"Timeout", ""},
                                                {"timed out", ""}});
  constexpr std::string_view name_characters = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_/[]";
  std::string kept;
  for (const auto& [before, after] : known) {
    const auto start = text.rfind(before);  // The cause comes after whatever is quoted.
    if (start == std::string_view::npos) continue;
    auto end = start + before.size();
    if (!after.empty()) end = std::min(text.find_first_not_of(name_characters, end), text.size());
    if (text.substr(end).starts_with(after)) kept.append(text.substr(start, end + after.size() - start)) += "; ";
  }
  return kept;
}

/// A webhook may put any text there.
inline std::string safe_reason(std::string reason) {
  constexpr auto known = std::to_array<std::string_view>(
      {"Unauthorized", "Forbidden", "NotFound", "AlreadyExists", "Conflict", "Gone", "Invalid", "ServerTimeout",
       "Timeout", "TooManyRequests", "BadRequest", "MethodNotAllowed", "NotAcceptable", "RequestEntityTooLarge",
       "UnsupportedMediaType", "InternalError", "Expired", "ServiceUnavailable"});
  if (std::ranges::find(known, reason) == known.end()) reason.clear();
  return reason;
}

inline constexpr std::string_view rest_is_withheld = "the rest is withheld, since it may quote the Secret";

/// Leaves in the Status for a write to a Secret only what can hold none of its values.
inline void withhold_secret_values(int code, json& status) {
  const auto said = text_member(status, "message");
  const bool is_servers_own =
      member(status, "kind") == "Status" && said.find(" denied ") == std::string::npos &&
      (code == 401 || code == 403 || code == 404 || code == 409 || code == 413 || code == 415 || code == 429);
  if (is_servers_own) return;

  json kept{{"kind", "Status"}, {"status", "Failure"}, {"code", code}};
  kept["reason"] = safe_reason(text_member(status, "reason"));
  auto message = safe_phrases(said);
  const json& details = member(status, "details");
  for (const char* part : {"name", "kind"}) {
    if (details.contains(part)) kept["details"][part] = details[part];
  }
  for (const json& cause : said.find(" denied ") == std::string::npos ? member(details, "causes") : json{}) {
    const auto field = text_member(cause, "field");
    const auto reason = text_member(cause, "reason");
    const bool quotes_no_value = reason == "FieldValueRequired" || reason == "FieldValueForbidden" ||
                                 reason == "FieldValueTooLong" || field == "type" || field == "metadata.name" ||
                                 field == "metadata.labels";
    const auto words = quotes_no_value ? text_member(cause, "message") : "Invalid value";
    kept["details"]["causes"].push_back({{"field", field}, {"reason", reason}, {"message", words}});
    message.append(field).append(": ").append(words) += "; ";
  }
  kept["message"] = message.append(rest_is_withheld);
  status = std::move(kept);
}

}  // namespace tenure::detail::kube
