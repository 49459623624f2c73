#pragma once

#include <sstream>
#include <string>
#include <vector>

#include <tenure/steps/listing.hpp>

#include "cluster/steps/cluster.hpp"
#include "support/scratch.hpp"

namespace listing_test {

using namespace command;
using support::contains;

/// Each as its name and its holder, or why it has none.
inline words summary(const tenure::steps::listing& found) {
  INFO(found.error.value_or(tenure::failure{}).message);
  REQUIRE(found);
  words lines;
  for (const auto& [name, status] : found.leases) {
    const bool is_held = status.outcome == tenure::steps::outcome::held_by_other;
    lines.push_back(name + ' ' + (is_held ? status.lease->value.holder : std::string{to_string(status.outcome)}));
  }
  return lines;
}

inline words lines_of(const std::string& text) {
  words lines;
  std::istringstream stream{text};
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

}  // namespace listing_test
