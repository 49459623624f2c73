#pragma once

#include <algorithm>
#include <cstdio>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "samples.hpp"

namespace bench {

struct row {
  std::string figure{};
  std::string measured{};
  std::string beside{};  ///< The peer or the floor.
};

/// In Markdown. The third column is left out if it would be empty.
inline std::string table_of(const std::vector<row>& rows) {
  const bool compares = std::ranges::any_of(rows, [](const row& each) { return !each.beside.empty(); });
  std::string text =
      compares ? "| Figure | Measured | Compare |\n|---|---|---|\n" : "| Figure | Measured |\n|---|---|\n";
  for (const auto& each : rows) {
    text += "| " + each.figure + " | " + each.measured + " |";
    if (compares) text += each.beside.empty() ? " |" : ' ' + each.beside + " |";
    text += '\n';
  }
  return text;
}

/// What one group has measured.
struct group_rows {
  std::vector<row> manual;  ///< The few that docs/benchmarks.md shows.
  std::vector<row> all;
};

/// The handover times that are compared and plotted. Those of groups that did not run are empty.
struct handover_times {
  samples floor, standard, tolerant, managed, scheduler, tolerant_scheduler;
};

class report {
 public:
  handover_times handovers;

  /// A figure for the manual.
  void add(const row& next) {
    rows_.manual.push_back(next);
    add_detail(next);
  }

  /// A figure that only the run's own output shows.
  void add_detail(const row& next) {
    std::fprintf(stderr, "    %s: %s\n", next.figure.c_str(), next.measured.c_str());
    rows_.all.push_back(next);
  }

  /// For counts, which hold on any machine under any load. A time never fails a run.
  void require(bool condition, const std::string& otherwise) {
    if (!condition) failures_.push_back(otherwise);
  }

  [[nodiscard]] const std::vector<std::string>& failures() const { return failures_; }

  /// The rows since the last call.
  [[nodiscard]] group_rows take_rows() { return std::exchange(rows_, {}); }

 private:
  group_rows rows_;
  std::vector<std::string> failures_;
};

/// `page`, with `text` between the markers of its part `name`.
inline std::string with_part(std::string page, const std::string& name, const std::string& text) {
  const std::string begin = "<!-- measured: " + name + " -->\n";
  const auto from = page.find(begin);
  const auto to = page.find("<!-- end -->", from);
  if (to == std::string::npos) throw std::runtime_error{"docs/benchmarks.md lacks the markers for " + name};
  return page.replace(from + begin.size(), to - from - begin.size(), text);
}

}  // namespace bench
