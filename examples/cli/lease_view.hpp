#pragma once

// How the verbs describe a Lease.

#include <string>

#include <nlohmann/json.hpp>

#include <tenure/steps/result.hpp>

namespace cli {

/// Goes with every text that calls a holder stale.
inline constexpr const char* stale_caveat = "judged by this host's wall clock, so only advice";

/// `held`, `released`, `reserved`, `absent` or `unreadable`.
[[nodiscard]] std::string state_of(const tenure::steps::result& view);

/// `now` is from before the read.
[[nodiscard]] bool is_stale(const tenure::steps::result& view, tenure::wall_time now);

/// What the present term's leader has published, or nothing.
[[nodiscard]] std::string note_of(const tenure::steps::result& view);

/// The identity of the present term's deputy, or nothing.
[[nodiscard]] std::string deputy_of(const tenure::steps::result& view);

/// What every verb says of a step in JSON.
[[nodiscard]] nlohmann::json step_as_json(const std::string& lease, const tenure::steps::result& step);

/// What `status`, `watch` and `list` say in JSON.
[[nodiscard]] nlohmann::json status_as_json(const std::string& lease, const tenure::steps::result& view,
                                            tenure::wall_time now);

/// What `status` and `watch` say in text, of a Lease that could be read.
[[nodiscard]] std::string status_as_text(const std::string& lease, const tenure::steps::result& view,
                                         tenure::wall_time now);

}  // namespace cli
