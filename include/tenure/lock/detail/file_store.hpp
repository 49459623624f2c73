#pragma once

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <climits>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <thread>
#include <utility>
#include <variant>

#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/staged_file.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/election/detail/claim.hpp>
#include <tenure/election/result.hpp>
#include <tenure/lock/detail/record_text.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// The blocking operations behind `file_lock`. `staged_file` says why they are a compare-and-swap.
///
/// Its history is a hidden symbolic link beside the file, whose target is the mark of the term that goes on. One call
/// makes such a link whole, and it outlasts the file.
class file_store {
 public:
  static constexpr std::string_view link_suffix = ".tenure-term";

  explicit file_store(std::string absolute_path) : path_{std::move(absolute_path)} {}

  [[nodiscard]] const std::string& name() const noexcept { return path_; }

  [[nodiscard]] read_result read() const {
    try {
      const auto file = file_place{path_}.open();
      if (!file) return absent{};
      auto loaded = load(file);
      if (auto* stored = std::get_if<record_text>(&loaded)) {
        return snapshot{std::move(stored->value), store_version{*stored->version}};
      }
      return std::get<failure>(std::move(loaded));
    } catch (const std::system_error& error) {
      return failure_from(error);
    }
  }

  [[nodiscard]] read_result read_history() const {
    try {
      const auto mark = parse_mark(link_target(file_place{path_}));
      if (!mark) return absent{};
      return snapshot{first_record(*mark, {}), {}};
    } catch (const std::system_error& error) {
      return failure_from(error);
    }
  }

  [[nodiscard]] write_result create(const record& value) const { return write(nullptr, value); }
  [[nodiscard]] write_result replace(const store_version& expected, const record& value) const {
    return write(&expected, value);
  }

  [[nodiscard]] failure failure_from(const std::system_error& error, bool may_have_committed = false) const {
    const int number = error.code().value();
    const bool forbidden = number == EACCES || number == EPERM || number == EROFS;
    return {forbidden ? errc::forbidden : errc::unavailable, title() + ": " + error.what(), may_have_committed};
  }

 private:
  // How long another's unfinished write is left alone. Only speed depends on it. It doubles each time that a writer
  // is itself revoked, so that on a slow disk one of them still gets through.
  static constexpr std::chrono::milliseconds first_courtesy{100};
  static constexpr std::chrono::milliseconds last_courtesy{6400};

  [[nodiscard]] std::string title() const { return "the lock file " + in_quotes(path_); }

  [[nodiscard]] std::variant<record_text, failure> load(const descriptor& file) const {
    auto loaded = decode_record(file_place::read(file, record_text::most_bytes), title());
    if (const auto* stored = std::get_if<record_text>(&loaded); stored != nullptr && !stored->version) {
      return failure{errc::corrupt, title() + " cannot be read: it has no version. It is left as it is", false};
    }
    return loaded;
  }

  static std::string link_name(const file_place& place) { return '.' + place.name() + std::string{link_suffix}; }

  static std::string link_target(const file_place& place) {
    std::array<char, PATH_MAX> text{};
    const auto link = link_name(place);
    const auto size = ::readlinkat(place.directory(), link.c_str(), text.data(), text.size());
    if (size < 0 && errno != ENOENT && errno != EINVAL) file_place::fail("cannot read the link beside it");
    return {text.data(), size < 0 ? 0 : static_cast<std::size_t>(size)};
  }

  /// Call it before `next` is installed: a term must not begin unnoted, and a release is true before it is stored.
  static void link_to_term(const file_place& place, const record& next) {
    if (!names_term(next)) return;
    const std::string whole = next.holder.empty() ? "" : to_string(*next.mark);
    const std::string wanted = whole.substr(0, whole.find('\0'));
    if (link_target(place) == wanted) return;
    const auto link = link_name(place);
    if (::unlinkat(place.directory(), link.c_str(), 0) != 0 && errno != ENOENT) {
      file_place::fail("cannot remove the link beside it");
    }
    // If the link exists again, a rival has revoked this write.
    if (!wanted.empty() && ::symlinkat(wanted.c_str(), place.directory(), link.c_str()) != 0 && errno != EEXIST) {
      file_place::fail("cannot make a link beside it");
    }
  }

  /// A new file counts on from the wall clock, so that it does not repeat the versions of a deleted one.
  static std::uint64_t first_version() {
    return static_cast<std::uint64_t>(std::max<std::int64_t>(system_time().time_since_epoch().count(), 1));
  }

  /// What follows the content of `file`, or the answer if the write must not be applied.
  [[nodiscard]] std::variant<record_text, write_result> successor(const descriptor& file, const store_version* expected,
                                                                  const record& value) const {
    if (!file && expected != nullptr) return absent{};
    if (!file) return record_text{value, first_version()};
    auto loaded = load(file);
    auto* stored = std::get_if<record_text>(&loaded);
    if (stored == nullptr) return std::get<failure>(std::move(loaded));
    if (expected == nullptr || *expected != store_version{*stored->version}) return conflict{};
    return record_text{value, *stored->version + 1, std::move(stored->other_lines)};
  }

  /// The answer, or nothing if the write was revoked.
  [[nodiscard]] std::optional<write_result> attempt(const file_place& place, const store_version* expected,
                                                    const record& value, std::chrono::milliseconds courtesy) const {
    const auto courtesy_ends = std::chrono::steady_clock::now() + courtesy;
    for (;; std::this_thread::sleep_for(std::chrono::microseconds{100 + random_bits() % 2000})) {
      const staged_file staged{place, expected == nullptr ? mode_t{0666} : mode_t{0600}};
      const auto rivals = staged.rivals();
      const bool yields = !rivals.empty() && std::chrono::steady_clock::now() < courtesy_ends;
      if (!yields) {
        for (const auto& rival : rivals) staged.revoke(rival);
      }
      const auto file = place.open();
      const auto next = successor(file, expected, value);
      if (const auto* refusal = std::get_if<write_result>(&next)) return *refusal;
      if (yields) continue;
      const auto text = encode_checked(std::get<record_text>(next), title());
      if (const auto* fault = std::get_if<failure>(&text)) return *fault;
      link_to_term(place, value);
      if (!staged.install(std::get<std::string>(text), file)) return std::nullopt;
      return written{store_version{*std::get<record_text>(next).version}};
    }
  }

  [[nodiscard]] write_result write(const store_version* expected, const record& value) const {
    const signals_blocked signals;  // A limit on the size of files is to be an error, and not end the process.
    bool installed = false;
    try {
      const file_place place{path_};
      for (auto courtesy = first_courtesy; courtesy <= last_courtesy; courtesy *= 2) {
        const auto result = attempt(place, expected, value, courtesy);
        installed = result && std::holds_alternative<written>(*result);
        if (installed) place.sync();
        if (result) return *result;
      }
      return failure{errc::unavailable, title() + ": other processes kept interrupting the write", false};
    } catch (const std::system_error& error) {
      sigset_t too_large;
      sigemptyset(&too_large);
      sigaddset(&too_large, SIGXFSZ);
      const timespec at_once{};
      ::sigtimedwait(&too_large, nullptr, &at_once);
      return failure_from(error, installed);
    }
  }

  std::string path_;
};

}  // namespace tenure::detail
