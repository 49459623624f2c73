#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/text/json_string.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/etcd/connect_options.hpp>
#include <tenure/etcd/detail/member_client.hpp>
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
  if (has_file) {
    found.password_file = absolute_path(options.password_file);
    found.password_setting = "etcd's password_file" + shown_file_name(options.password_file, found.password_file);
  }
  found.password = has_file ? read_password_file(found) : checked_password(options.password, found.password_setting);
  return found;
}

/// How often one request may log in again. Each change of roles spoils a token, and such changes come in bursts.
inline constexpr int new_tokens_for_a_request = 3;

/// Has the token that all of a cluster's requests share, and logs in when there is none. Thread-safe; a callback
/// comes at once if there is a token, and otherwise on the transport's threads.
class token_keeper : public std::enable_shared_from_this<token_keeper> {
 public:
  struct grant {
    std::optional<failure> fault{};
    std::string token{};  ///< Empty if the cluster has no users, or we have no account.
  };
  using callback = std::function<void(const grant&)>;

  token_keeper(std::shared_ptr<member_client> members, std::optional<account> user)
      : members_{std::move(members)}, account_{user.value_or(account{})}, password_{account_.password} {
    if (!user) token_.emplace();
  }

  [[nodiscard]] bool has_account() const noexcept { return !account_.user.empty(); }

  /// Answers by `deadline`. If it has to log in, it does so at `member`.
  void get(std::size_t member, time_point deadline, callback done) {
    std::unique_lock lock{mutex_};
    if (token_) {
      const grant known{.token = *token_};
      lock.unlock();
      return done(known);
    }
    // Checking a password costs etcd about 100 ms of CPU, so requests share a login. One that has been open for long
    // may be on a dead connection, and one that ends later than `deadline` would answer too late.
    const auto now = members_->now();
    const auto open = newest_login_.lock();
    if (open && open->member == member && open->deadline <= deadline && now - open->began <= (deadline - now) / 8) {
      return open->waiting.push_back(std::move(done));
    }
    const auto fresh = std::make_shared<login>(login{member, now, deadline, {std::move(done)}});
    newest_login_ = fresh;
    auto password = password_;
    lock.unlock();
    send(fresh, std::move(password), true);
  }

  /// The next `get` logs in, unless `token` has been replaced already.
  void forget(const std::string& token) {
    const std::lock_guard lock{mutex_};
    if (has_account() && token_ == token) token_.reset();
  }

 private:
  struct login {
    std::size_t member;
    time_point began;
    time_point deadline;
    std::vector<callback> waiting;
  };

  void send(const std::shared_ptr<login>& attempt, std::string password, bool may_reread) {
    std::string body = R"({"name":)";
    append_string(body, account_.user);
    append_string(body += R"(,"password":)", password);
    auto take = [self = shared_from_this(), attempt, tried = std::move(password), may_reread](const answer& reply) {
      if (reply.why == refusal::wrong_password && may_reread) {
        if (auto newer = self->reread_password(); newer != tried) return self->send(attempt, std::move(newer), false);
      }
      self->finish(attempt, self->grant_in(reply));
    };
    members_->send(attempt->member, make_post(login_path, body + '}', attempt->deadline), std::move(take));
  }

  std::string reread_password() {
    std::optional<std::string> found;
    try {
      if (!account_.password_file.empty() && can_be_read_again(account_.password_file))
        found = read_password_file(account_);
    } catch (const settings_error&) {
      found.reset();  // The file is being replaced. The refusal is reported, and the next one comes here again.
    }
    const std::lock_guard lock{mutex_};
    if (found) password_ = std::move(*found);
    return password_;
  }

  [[nodiscard]] grant grant_in(const answer& reply) const {
    if (reply.why == refusal::has_no_users) return {};
    auto token = text_member(reply.document, "token");
    if (!reply.fault && !token.empty() && http::fits_header(token)) return {.token = std::move(token)};
    auto fault = reply.fault.value_or(not_from_etcd());
    // Someone used to etcdctl may have put the password after a colon.
    fault.message =
        "cannot log in as " + in_quotes(account_.user.substr(0, account_.user.find(':'))) + ": " + fault.message;
    if (reply.why == refusal::wrong_password) fault.message += "; check the user and " + account_.password_setting;
    fault.may_have_committed = false;
    return {.fault = std::move(fault)};
  }

  void finish(const std::shared_ptr<login>& attempt, const grant& result) {
    std::unique_lock lock{mutex_};
    if (!result.fault) token_ = result.token;
    if (newest_login_.lock() == attempt) newest_login_.reset();
    const auto waiting = std::move(attempt->waiting);
    lock.unlock();
    for (const auto& done : waiting) done(result);
  }

  std::shared_ptr<member_client> members_;
  const account account_;
  std::mutex mutex_;  // Guards what follows, and each login's `waiting`.
  std::string password_;
  std::optional<std::string> token_;
  std::weak_ptr<login> newest_login_;
};

}  // namespace tenure::detail::etcd
