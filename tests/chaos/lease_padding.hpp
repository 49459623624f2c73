#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <utility>

#include <nlohmann/json.hpp>

#include "support/fixture/control_plane.hpp"

namespace chaos {

/// Someone else's annotation on the contenders' Lease. It is no fault, and so excuses nothing.
class lease_padding {
 public:
  /// The server allows an object 256 KiB of annotations.
  static constexpr std::array<std::size_t, 6> sizes{0, 0, 5'000, 20'000, 70'000, 200'000};

  explicit lease_padding(const support::control_plane& cluster) : cluster_{cluster} {}

  /// Empty text removes the annotation. False if the server did not confirm the change.
  bool set(std::string text) {
    nlohmann::json patch;
    patch["metadata"]["annotations"]["example.com/padding"] = text.empty() ? nlohmann::json{} : nlohmann::json(text);
    const bool stored = cluster_.request("PATCH", path_, patch.dump()).ok();
    stored_ = stored ? std::move(text) : "";
    return stored;
  }

  /// Whether the Lease can be read, and lacks the text that was last stored.
  [[nodiscard]] bool was_dropped() const {
    if (stored_.empty()) return false;
    const auto reply = cluster_.request("GET", path_);
    return reply.ok() && reply.body.find('"' + stored_ + '"') == std::string::npos;
  }

 private:
  const support::control_plane& cluster_;
  std::string path_ = support::lease_path("default", "chaos");
  std::string stored_;
};

}  // namespace chaos
