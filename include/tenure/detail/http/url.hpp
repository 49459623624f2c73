#pragma once

#include <curl/curl.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace tenure::detail::http {

/// An absolute URL, taken apart by libcurl.
struct url {
  std::string scheme{};
  std::string user_info{};  ///< Encoded `user:password`, or empty. A secret.
  std::string host{};       ///< An IPv6 address is in brackets.
  std::string port{};       ///< Never empty.
  std::string path{};       ///< Encoded, and without a final slash.

  [[nodiscard]] std::string authority() const { return host + ':' + port; }

  /// These two are safe to show.
  [[nodiscard]] std::string origin() const { return scheme + "://" + authority(); }
  [[nodiscard]] std::string address() const { return origin() + path; }
};

/// Text without a scheme is taken as `http`.
inline std::optional<url> parse_url(std::string text) {
  if (text.find("://") == std::string::npos) text.insert(0, "http://");
  const std::unique_ptr<CURLU, void (*)(CURLU*)> parsed{curl_url(), curl_url_cleanup};
  if (!parsed || text.find('\0') != std::string::npos ||
      curl_url_set(parsed.get(), CURLUPART_URL, text.c_str(), CURLU_NON_SUPPORT_SCHEME) != CURLUE_OK) {
    return std::nullopt;
  }
  const auto part = [&](CURLUPart which, unsigned flags = 0) {
    char* found = nullptr;
    curl_url_get(parsed.get(), which, &found, flags);
    const std::unique_ptr<char, void (*)(void*)> owned{found, curl_free};
    return std::string{found != nullptr ? found : ""};
  };
  url result{part(CURLUPART_SCHEME), part(CURLUPART_USER), part(CURLUPART_HOST),
             part(CURLUPART_PORT, CURLU_DEFAULT_PORT), part(CURLUPART_PATH)};
  if (const auto password = part(CURLUPART_PASSWORD); !password.empty()) result.user_info += ':' + password;
  if (result.port.empty()) result.port = "1080";  // SOCKS, the one scheme in use that libcurl has no port for.
  result.path.erase(result.path.find_last_not_of('/') + 1);
  if (result.host.empty()) return std::nullopt;
  return result;
}

/// `host` as a URL holds it.
inline std::string bracketed(const std::string& host) {
  return host.find(':') == std::string::npos || host.starts_with('[') ? host : '[' + host + ']';
}

/// `text` as one path segment or query value.
inline std::string percent_encoded(std::string_view text) {
  constexpr std::string_view hex = "0123456789ABCDEF";
  std::string out;
  for (const char c : text) {
    const auto byte = static_cast<unsigned char>(c);
    if ((c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '-' || c == '.' ||
        c == '_' || c == '~') {
      out += c;
    } else {
      out += {'%', hex[byte >> 4U], hex[byte & 0xFU]};
    }
  }
  return out;
}

/// Whether `text` can be a header's value without ending the header.
inline bool fits_header(std::string_view text) noexcept {
  return std::none_of(text.begin(), text.end(), [](unsigned char c) { return c < ' ' || c == 0x7F; });
}

}  // namespace tenure::detail::http
