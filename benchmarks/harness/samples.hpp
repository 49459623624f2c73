#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cmath>
#include <cstddef>
#include <cstdio>
#include <string>
#include <utility>
#include <vector>

namespace bench {

template <class Rep, class Period>
double seconds(std::chrono::duration<Rep, Period> span) {
  return std::chrono::duration<double>{span}.count();
}

inline std::string fixed(double value, int decimals = 0) {
  std::array<char, 64> text{};
  std::snprintf(text.data(), text.size(), "%.*f", decimals, value);
  return text.data();
}

/// Three significant digits, in the unit that suits.
inline std::string time_text(double in_seconds) {
  double value = in_seconds;
  const char* unit = " s";
  for (const char* smaller : {" ms", " µs", " ns"}) {
    if (std::abs(value) >= 1) break;
    value *= 1000;
    unit = smaller;
  }
  return fixed(value, std::abs(value) < 10 ? 2 : std::abs(value) < 100 ? 1 : 0) + unit;
}

inline std::string times_text(double ratio) { return fixed(ratio, ratio < 10 ? 2 : 0) + "×"; }

/// Measurements, in ascending order.
class samples {
 public:
  void add(double value) { values_.insert(std::upper_bound(values_.begin(), values_.end(), value), value); }
  void add(const samples& more) {
    for (const double value : more.values_) add(value);
  }

  [[nodiscard]] const std::vector<double>& values() const { return values_; }

  /// By nearest rank, so it is always a value that was measured. Throws if there is none.
  [[nodiscard]] double percentile(std::size_t percent) const {
    return values_.at((values_.size() * percent + 99) / 100 - 1);
  }
  [[nodiscard]] double median() const { return percentile(50); }
  [[nodiscard]] std::string count_text() const { return " (n=" + std::to_string(values_.size()) + ")"; }

  /// For times. It takes a hundred to have a 99th percentile.
  [[nodiscard]] std::string summary() const {
    return "p50 " + time_text(median()) + (values_.size() >= 100 ? ", p99 " : ", max ") + time_text(percentile(99)) +
           count_text();
  }

 private:
  std::vector<double> values_;
};

}  // namespace bench
