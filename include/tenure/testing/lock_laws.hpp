#pragma once

#include <chrono>
#include <concepts>
#include <functional>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/lock/concept.hpp>
#include <tenure/testing/detail/law_checker.hpp>

namespace tenure::testing {

/// For `check_lock_laws`.
struct lock_law_settings {
  /// Deletes the record, as an administrator would. Without it, deletion is not checked.
  std::function<void()> erase{};

  /// Stores something beside the record, such as a label, and tells whether it is still there.
  /// Without both, law 5 is not checked.
  std::function<void()> add_extra{};
  std::function<bool()> has_extra{};  ///< Whether what `add_extra` stored is still there.

  /// For each answer and each report of a watch. Only a lock that breaks a law is waited for this long.
  duration limit = std::chrono::seconds{30};
};

/// Checks the laws of the `lock` concept, and those of `watchable_lock` where they apply, on a
/// healthy store.
///
/// `make()` gives a new lock object on each call, all for one record that does not exist yet and that nobody else
/// touches. Blocks for about a hundred writes, and uses a few threads. Returns a sentence for each violation found:
/// none for a lawful lock. A race can go unnoticed in one run, so run it under ThreadSanitizer too.
template <std::invocable Make>
  requires lock<std::invoke_result_t<Make&>>
[[nodiscard]] std::vector<std::string> check_lock_laws(Make make, const lock_law_settings& settings = {}) {
  detail::law_checker checker{std::ref(make), settings.limit};
  std::vector<std::string> violations;
  const auto check = [&](const std::function<void()>& law) {
    try {
      law();
    } catch (detail::law_broken& broken) {
      violations.push_back(std::move(broken.sentence));
    }
  };
  check([&] { checker.first_write(); });
  if (!violations.empty()) return violations;
  check([&] { checker.round_trips(); });
  check([&] { checker.annotations(); });
  check([&] { checker.stale_writes(); });
  check([&] { checker.racing_writes(); });
  check([&] { checker.overlapping_requests(); });
  check([&] { checker.watching(); });
  if (settings.add_extra && settings.has_extra) {
    check([&] { checker.keeps_extras(settings.add_extra, settings.has_extra); });
  }
  check([&] { checker.late_replies(); });
  if (settings.erase) check([&] { checker.deletion(settings.erase); });
  return violations;
}

}  // namespace tenure::testing
