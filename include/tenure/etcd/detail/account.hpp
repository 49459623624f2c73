#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/etcd/connect_options.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::etcd {

/// One of etcd's users.
struct account {
  std::string user{};
  std::string password{};
  std::string password_file{};     ///< Absolute, or empty.
  std::string password_setting{};  ///< What errors call the password's source.
};

/// Throws `settings_error`. The gateway would replace broken UTF-8, and so try another password.
inline std::string checked_password(std::string_view password, const std::string& setting) {
  if (password.empty()) throw settings_error{setting + " is empty; put the user's password there"};
  if (!is_utf8(password) || password.find('\0') != std::string_view::npos) {
    throw settings_error{setting + " is not UTF-8 text; save it as that"};
  }
  return std::string{password};
}

/// Blanks may be part of a password, so only a byte order mark, and blank lines at the end, go. Throws
/// `settings_error`.
inline std::string read_password_file(const account& of) {
  constexpr std::size_t max_bytes = 4096;
  const auto text = read_setting_file(of.password_file, max_bytes, of.password_setting);
  const auto content = without_byte_order_mark(text);
  const auto end_of_last_line = content.find_first_of("\r\n", content.find_last_not_of(" \t\r\n") + 1);
  return checked_password(content.substr(0, end_of_last_line), of.password_setting);
}

/// None if the options name no user. Throws `settings_error`.
inline std::optional<account> read_account(const tenure::etcd::connect_options& options) {
  const bool has_password = !options.password.empty();
  const bool has_file = !options.password_file.empty();
  if (options.user.empty()) {
    if (has_password || has_file) throw settings_error{"etcd's password is given without a user; set user"};
    return std::nullopt;
  }
  // etcdctl takes NAME:PASSWORD, so the name is not shown.
  if (!has_password && !has_file) {
    throw settings_error{"etcd's user has no password; give the name alone, and set password or password_file"};
  }
  if (has_password && has_file) throw settings_error{"etcd's password and password_file are both set; keep one"};
  if (!is_utf8(options.user)) throw settings_error{"etcd's user is not UTF-8 text"};
  account found{.user = options.user, .password_setting = "etcd's password"};
  if (has_password) {
    found.password = checked_password(options.password, found.password_setting);
    return found;
  }
  found.password_file = absolute_path(options.password_file);
  found.password_setting = "etcd's password_file" + shown_file_name(options.password_file, found.password_file);
  found.password = read_password_file(found);
  return found;
}

}  // namespace tenure::detail::etcd
