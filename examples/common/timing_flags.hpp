#pragma once

#include <chrono>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/timings.hpp>
#include <tenure/text.hpp>

namespace common {

/// As Go writes it, and not negative. Throws `tenure::settings_error`.
inline tenure::duration to_duration(const std::string& text) {
  const auto span = tenure::parse_duration(text);
  if (span && *span >= tenure::duration::zero()) return *span;
  throw tenure::settings_error{tenure::in_quotes(text) + " is not a duration such as 500ms, 15s or 1m30s"};
}

/// A flag, for whichever parser a program uses.
struct value_flag {
  std::string name;
  std::string value;  ///< What stands for its value in `--help`.
  std::string help;
  std::function<void(const std::string&)> read;  ///< Throws `tenure::settings_error`.
};

/// `--preset`, the three timings, and `--grace-period`.
struct timing_flags {
  tenure::timings_choice choice{};  ///< For `tenure::resolve`.
  tenure::duration grace_period = std::chrono::seconds{25};

  /// They write to this object.
  [[nodiscard]] std::vector<value_flag> flags() {
    const auto into = [](std::optional<tenure::duration>& target) {
      return [&target](const std::string& text) { target = to_duration(text); };
    };
    const auto read_grace = [this](const std::string& text) {
      const auto span = text == "none" ? tenure::unbounded : tenure::parse_duration(text);
      if (!span || *span <= tenure::duration::zero()) {
        throw tenure::settings_error{tenure::in_quotes(text) + " is neither a duration above 0s nor none"};
      }
      grace_period = *span;
    };
    return {{"--preset", "NAME", "standard (15s/10s/2s), tolerant or single-node",
             [this](const std::string& text) { choice.preset = text; }},
            {"--lease-duration", "DURATION", "Given alone, the next two scale with it", into(choice.lease_duration)},
            {"--renew-deadline", "DURATION", "How long a term lasts without a renewal", into(choice.renew_deadline)},
            {"--retry-period", "DURATION", "The time between renewals", into(choice.retry_period)},
            {"--grace-period", "DURATION|none", "How long work may take to finish; default 25s", read_grace}};
  }
};

}  // namespace common
