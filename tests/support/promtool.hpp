#pragma once

#include <string>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

namespace support {

/// Has promtool check a page of metrics. Without promtool that is skipped, except under CI.
inline void check_metrics(const std::string& text) {
  if (!find_program("promtool")) return skip("promtool is not in PATH");
  const scratch folder;
  const auto checked = run(
      {"sh", "-c", R"(exec "$0" check metrics < "$1")", require_program("promtool"), folder.write("metrics", text)});
  INFO(checked.err);
  CHECK(checked.code == 0);
}

}  // namespace support
