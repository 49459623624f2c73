#pragma once

#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>

#include <tenure/detail/http/pem.hpp>
#include <tenure/detail/http/url.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/text.hpp>

// Credentials as users give them. Errors are `settings_error`s that name the setting and never show its value.

namespace tenure::detail {

inline constexpr std::size_t max_credential_file_bytes = std::size_t{4} << 20U;
inline constexpr std::size_t max_token_bytes = std::size_t{512} << 10U;

/// `subject` is what errors call the file.
inline std::string read_setting_file(const std::string& path, std::size_t limit, const std::string& subject) {
  std::string text;
  const int error = read_file(path, text, limit);
  if (error == 0) return text;
  if (error == EFBIG) throw settings_error{subject + " is past the limit of " + std::to_string(limit) + " bytes"};
  auto message = subject + " cannot be read: " + std::generic_category().message(error);
  if (error == ENOENT || error == ENOTDIR || error == EISDIR) message += "; correct the path, or put the file there";
  if (error == EACCES) message += "; let this process's user read it";
  throw settings_error{message};
}

/// `path` made independent of the working directory, which may change before a file is read again.
inline std::string absolute_path(const std::string& path) {
  std::error_code error;
  const auto absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute.string();
}

/// False for a pipe, which gives its content only once, and may block whoever opens it again.
inline bool can_be_read_again(const std::string& path) {
  std::error_code ignored;
  return !std::filesystem::is_other(path, ignored);
}

constexpr std::string_view without_byte_order_mark(std::string_view text) noexcept {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// `text` without what editors add: a byte order mark, and blanks at either end.
inline std::string without_padding(std::string_view text) {
  return std::string{trimmed(without_byte_order_mark(text))};
}

/// How errors show the name of a file, after the setting. Someone who pastes a secret where its file's name belongs
/// must not find it in a log.
inline std::string shown_file_name(const std::string& given, const std::string& resolved) {
  const bool is_pasted = given.size() > 255 || given.find("-----") != std::string::npos || given.starts_with("LS0t") ||
                         given.starts_with("eyJ");
  return is_pasted ? ", which must be a file's name," : ' ' + in_quotes(resolved);
}

/// A token, some certificates or a key: given in place, or kept in a file that may be replaced while we run.
struct credential_source {
  enum class kind { token, certificates, key };

  kind holds = kind::token;
  std::string subject{};  ///< What errors call it: the setting, and the file if there is one.
  std::string file{};
  std::string value{};  ///< The last good one.
  std::size_t max_file_bytes = max_credential_file_bytes;

  [[nodiscard]] bool is_given() const noexcept { return !file.empty() || !value.empty(); }

  /// Keeps the old value if `text` is unusable, as a half-written file is.
  void assign(std::string_view text) {
    const auto content = without_padding(text);
    if (content.empty()) throw settings_error{subject + " is empty; fill it, or leave the setting out"};
    if (holds == kind::token) return assign_token(content);
    try {
      value = holds == kind::key ? pem::private_key(content).text() : pem::certificates(content);
    } catch (const pem::unusable& error) {
      throw settings_error{subject + ' ' + error.what()};
    }
  }

  /// Reads the file, if there is one.
  void reload() {
    if (file.empty() || (!value.empty() && !can_be_read_again(file))) return;
    assign(read_setting_file(file, max_file_bytes, subject));
  }

 private:
  void assign_token(const std::string& token) {
    if (token.size() > max_token_bytes) {
      throw settings_error{subject + " is past the limit of " + std::to_string(max_token_bytes) + " bytes"};
    }
    if (token.find('\0') != std::string::npos) {
      throw settings_error{subject + " is not UTF-8 text, and may be UTF-16; save it as UTF-8"};
    }
    if (!http::fits_header(token)) {
      throw settings_error{subject + " holds a line break or a control character; give the token alone, on one line"};
    }
    value = token;
  }
};

/// A client's certificate with its key. The two are taken together, since their files are replaced one at a time.
struct key_pair_source {
  credential_source certificate{credential_source::kind::certificates};
  credential_source key{credential_source::kind::key};

  void check_match() const {
    if (certificate.value.empty() || pem::may_be_a_pair(certificate.value, key.value)) return;
    throw settings_error{
        key.subject + " does not belong to " + certificate.subject +
        "; give the key that the certificate was issued for, with that certificate first in its chain"};
  }

  /// Keeps the old pair unless the new one is whole.
  void reload() {
    auto next = *this;
    next.certificate.reload();
    next.key.reload();
    next.check_match();
    *this = std::move(next);
  }
};

}  // namespace tenure::detail
