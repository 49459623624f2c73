#pragma once

#include <string>
#include <vector>

#include <tenure/election/heartbeat.hpp>

#include "common/timing_flags.hpp"

namespace common {

/// `--heartbeat-address` and `--heartbeat-timeout`.
class heartbeat_flags {
 public:
  /// They write to this object.
  [[nodiscard]] std::vector<value_flag> flags() {
    return {{"--heartbeat-address", "IP:PORT", "This host's, for UDP; a deputy then takes over from a dead one early",
             [this](const std::string& text) { options_.address = text; }},
            {"--heartbeat-timeout", "DURATION", "How long the deputy waits for a silent leader; default 2s",
             [this](const std::string& text) {
               options_.timeout = to_duration(text);
               has_timeout_ = true;
             }}};
  }

  /// Throws `tenure::settings_error`.
  [[nodiscard]] tenure::heartbeat_options resolve() const {
    if (has_timeout_ && options_.address.empty())
      throw tenure::settings_error{"--heartbeat-timeout needs --heartbeat-address"};
    return options_;
  }

 private:
  tenure::heartbeat_options options_;
  bool has_timeout_ = false;
};

}  // namespace common
