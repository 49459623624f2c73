#pragma once

#include <string>
#include <vector>

namespace command {

using words = std::vector<std::string>;

inline const std::string path = TENURE_BIN_DIR "/tenure";

inline words operator+(words left, const words& right) {
  left.insert(left.end(), right.begin(), right.end());
  return left;
}

/// A shell that says `up`, and then idles until it is signalled.
inline const std::string idle = "echo up; while :; do sleep 0.05; done";

}  // namespace command
