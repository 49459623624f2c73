#pragma once

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstddef>
#include <exception>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/os/started_programs.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/detail/config/yaml.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

inline std::vector<std::string> environment_entries() {
  std::vector<std::string> entries;
  for (char** entry = environ; entry != nullptr && *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return entries;
}

/// A program that runs with no shell and no input, in a process group of its own, and shares our stderr.
/// Errors are `std::runtime_error`s whose text continues a sentence that starts with the program's name.
class captured_program {
 public:
  /// The first argument is the program, which is looked for on PATH unless it holds a slash.
  captured_program(std::vector<std::string> arguments, std::vector<std::string> environment) {
    std::array<int, 2> ends{};
    if (::pipe2(ends.data(), O_CLOEXEC) != 0)
      throw std::system_error{errno, std::generic_category(), "cannot be started"};
    output_ = descriptor{ends[0]};
    const descriptor childs_end{ends[1]};
    ::fcntl(output_.get(), F_SETFL, O_NONBLOCK);

    posix_spawn_file_actions_t files;
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, childs_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    // A browser that a plugin opens is no work, and must not hold a resume file's lock.
    if (const int resume = resume_descriptor_v1; resume >= 0) posix_spawn_file_actions_addclose(&files, resume);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    sigset_t signals;
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETPGROUP);
    const int error = ::posix_spawnp(&id_, arguments.front().c_str(), &files, &attributes, pointers(arguments).data(),
                                     pointers(environment).data());
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    if (error != 0) throw std::system_error{error, std::generic_category(), "cannot be started"};
  }
  captured_program(const captured_program&) = delete;
  captured_program& operator=(const captured_program&) = delete;

  /// Kills the group if the program still runs.
  ~captured_program() {
    if (has_ended()) return;
    ::kill(-id_, SIGKILL);
    ::kill(id_, SIGKILL);  // It may have left its group.
    ::waitpid(id_, nullptr, 0);
  }

  /// Waits for a successful end, and gives what the program printed.
  std::string output(duration limit, std::size_t max_bytes, const std::atomic<bool>& abandoned) {
    using clock = std::chrono::steady_clock;
    const auto started = clock::now();
    std::string text;
    // The end of the output proves nothing: the program may close it early, or leave a daemon holding it open.
    for (;;) {
      const bool ended = has_ended();
      const int stopped_by = read_bounded(output_, text, max_bytes);
      if (stopped_by == EFBIG) throw std::runtime_error{"printed more than " + std::to_string(max_bytes) + " bytes"};
      if (ended) break;
      if (abandoned || clock::now() - started > limit) {
        throw std::runtime_error{"did not finish within " + format_duration(limit) +
                                 "; run it by hand, in case it waits for a login"};
      }
      std::array more{pollfd{.fd = stopped_by == EAGAIN ? output_.get() : -1, .events = POLLIN, .revents = 0}};
      poll_until(more, clock::now() + std::chrono::milliseconds{10});
    }
    const int status = *status_;
    if (WIFSIGNALED(status)) throw std::runtime_error{"was ended by signal " + std::to_string(WTERMSIG(status))};
    if (status != 0)
      throw std::runtime_error{"exited with code " + std::to_string(WEXITSTATUS(status)) +
                               "; see what it wrote to stderr"};
    return text;
  }

 private:
  static std::vector<char*> pointers(std::vector<std::string>& texts) {
    std::vector<char*> list(texts.size() + 1, nullptr);
    std::transform(texts.begin(), texts.end(), list.begin(), [](std::string& text) { return text.data(); });
    return list;
  }

  /// A program that the application reaped for us counts as successful, so that its output decides.
  bool has_ended() noexcept {
    int status = 0;
    if (!status_ && ::waitpid(id_, &status, WNOHANG) != 0) status_ = status;
    return status_.has_value();
  }

  descriptor output_;
  pid_t id_ = 0;
  std::optional<int> status_;
};

/// What one run of a plugin gave.
struct issued_credentials {
  http::credentials identity{};
  std::optional<wall_time> expiry{};
};

/// client-go finds `kind` and `apiVersion` in any case of letters, and no other member. `name` is in lower case.
inline std::string type_member(const json& reply, std::string_view name) {
  for (auto each = reply.begin(); each != reply.end(); ++each) {
    if (lower_case(each.key()) == name && !each->is_null()) return each->is_string() ? each->get<std::string>() : "?";
  }
  return {};
}

/// None if the credentials do not expire.
inline std::optional<wall_time> decode_expiry(const json& status) {
  if (member(status, "expirationTimestamp").is_null()) return std::nullopt;
  // Go's reader also takes a comma before the fraction, and an hour of one digit.
  auto text = text_member(status, "expirationTimestamp");
  std::replace(text.begin(), text.end(), ',', '.');
  if (text.find(':') == text.find('T') + 2) text.insert(text.find('T') + 1, "0");
  const auto expiry = parse_timestamp(text);
  if (!expiry) {
    throw std::runtime_error{"printed a status.expirationTimestamp that is not RFC 3339, such as 2030-01-02T03:04:05Z"};
  }
  constexpr wall_time unset_in_go = std::chrono::sys_days{std::chrono::year{1} / 1 / 1};
  return *expiry == unset_in_go ? std::nullopt : expiry;
}

/// Takes what client-go's decoder takes: JSON or YAML, in which `kind` is optional and `apiVersion` is not.
/// Throws an exception whose text continues a sentence that starts with the plugin's name, and quotes no secret.
inline issued_credentials decode_exec_credential(const std::string& output, const std::string& api_version) {
  const std::string cure = "; it must print one ExecCredential, and send all else to stderr";
  if (without_padding(output).empty()) throw std::runtime_error{"printed nothing" + cure};
  json reply;
  if (const auto reason = parse_yaml(output, reply))
    throw std::runtime_error{"printed text that is not JSON and " + *reason + cure};
  if (!reply.is_object()) throw std::runtime_error{"printed text that is no JSON or YAML object" + cure};
  if (const auto kind = type_member(reply, "kind"); !kind.empty() && kind != "ExecCredential") {
    throw std::runtime_error{"printed another kind than ExecCredential" + cure};
  }
  if (const auto version = type_member(reply, "apiversion"); version != api_version) {
    const bool is_safe_to_show = version.starts_with("client.authentication.k8s.io/v") && version.size() < 40;
    const std::string printed = is_safe_to_show   ? "the apiVersion " + in_quotes(version)
                                : version.empty() ? "no apiVersion"
                                                  : "another apiVersion";
    throw std::runtime_error{"printed " + printed + "; it must print the kubeconfig's, " + api_version};
  }

  const json& status = member(reply, "status");
  const auto field = [&](const std::string& name, credential_source::kind holds) {
    credential_source source{.holds = holds, .subject = "printed a status." + name + " that"};
    const json& value = member(status, name);
    if (!value.is_null() && !value.is_string())
      throw std::runtime_error{source.subject + " is not text; put it in quotes"};
    if (const auto text = text_member(status, name); !text.empty()) source.assign(text);
    return source.value;
  };
  http::credentials identity{.bearer_token = field("token", credential_source::kind::token),
                             .certificate = field("clientCertificateData", credential_source::kind::certificates),
                             .key = field("clientKeyData", credential_source::kind::key)};
  if (identity.certificate.empty() != identity.key.empty() || identity == http::credentials{}) {
    throw std::runtime_error{"must print status.token, or both status.clientCertificateData and clientKeyData"};
  }
  if (!identity.key.empty() && !pem::may_be_a_pair(identity.certificate, identity.key)) {
    throw std::runtime_error{"printed a status.clientKeyData that does not belong to its clientCertificateData"};
  }
  return {std::move(identity), decode_expiry(status)};
}

/// An exec credential plugin.
struct plugin {
  std::string api_version{};
  std::vector<std::string> arguments{};    ///< The command comes first.
  std::vector<std::string> environment{};  ///< All of it, as `NAME=value`.
  std::string install_hint{};
  std::string place{};  ///< The kubeconfig's entry, for the text of an error.

  friend bool operator==(const plugin&, const plugin&) = default;

  [[nodiscard]] std::string describe() const { return place + " plugin " + in_quotes(arguments.front()); }

  void set_variable(const std::string& name, const std::string& value) {
    std::erase_if(environment, [prefix = name + '='](const std::string& entry) { return entry.starts_with(prefix); });
    environment.push_back(name + '=' + value);
  }

  /// Blocks for at most `limit`. Throws `std::runtime_error`, whose text holds none of the plugin's output.
  [[nodiscard]] issued_credentials run(duration limit, const std::atomic<bool>& abandoned) const {
    try {
      captured_program program{arguments, environment};
      return decode_exec_credential(program.output(limit, max_plugin_output_bytes, abandoned), api_version);
    } catch (const std::system_error& error) {
      throw std::runtime_error{describe() + ' ' + error.what() + cure_for(error.code())};
    } catch (const std::exception& error) {
      throw std::runtime_error{describe() + ' ' + error.what()};
    }
  }

 private:
  [[nodiscard]] std::string cure_for(std::error_code cause) const {
    if (cause == std::errc::permission_denied) return "; make it executable";
    if (cause == std::errc::executable_format_error) return "; a script needs a #! line";
    if (cause != std::errc::no_such_file_or_directory) return "";
    return "; " + (install_hint.empty() ? "install it, or correct the command" : install_hint);
  }
};

}  // namespace tenure::detail::kube
