#pragma once

#include <algorithm>
#include <cmath>
#include <concepts>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/election/failure.hpp>
#include <tenure/manager/detail/prometheus.hpp>
#include <tenure/text.hpp>

namespace tenure {

/// The values of a metric's labels, in the order of their names.
using label_values = std::vector<std::string>;

namespace detail {

/// One metric, with a series for each set of its labels' values. Thread-safe.
class metric_family {
 public:
  struct description {
    std::string name;
    const char* type;
    std::string help;
    std::vector<std::string> labels;
    std::vector<double> bounds{};
  };

  struct series {
    double value = 0;
    std::vector<std::uint64_t> counts{};
  };

  explicit metric_family(description of) : about{std::move(of)} {
    if (about.labels.empty()) update({}, [](series& /*untouched*/) {});
  }

  /// Calls `change` with one series, which begins at 0.
  template <std::invocable<series&> Change>
  void update(const label_values& values, const Change& change) {
    const auto labels = labels_text(values);
    const std::lock_guard lock{mutex_};
    auto& one = series_[labels];
    one.counts.resize(about.bounds.size() + 1);
    change(one);
  }

  void forget(const label_values& values) {
    const auto labels = labels_text(values);
    const std::lock_guard lock{mutex_};
    series_.erase(labels);
  }

  [[nodiscard]] std::string text() const {
    std::string help;
    for (const char c : printable(about.help)) help.append(c == '\\' ? 2 : 1, c);
    auto lines = family_header(about.name, about.type, help.c_str());
    const std::lock_guard lock{mutex_};
    for (const auto& [labels, one] : series_) {
      lines += about.bounds.empty()
                   ? sample_line(about.name, labels, number_text(one.value))
                   : histogram_lines(about.name, labels, about.bounds, one.counts, number_text(one.value));
    }
    return lines;
  }

  const description about;

 private:
  [[nodiscard]] std::string labels_text(const label_values& values) const {
    if (values.size() != about.labels.size()) {
      throw std::invalid_argument{"the metric " + about.name + " takes " + std::to_string(about.labels.size()) +
                                  " labels"};
    }
    std::string text;
    for (std::size_t i = 0; i < values.size(); ++i)
      text.append(i > 0 ? "," : "").append(about.labels[i]).append("=").append(label_value(values[i]));
    return text;
  }

  mutable std::mutex mutex_;
  std::map<std::string, series> series_;
};

}  // namespace detail

/// What all metrics of your own have in common. Cheap to copy and thread-safe. Its members throw
/// `std::invalid_argument` for the wrong number of labels.
class metric {
 public:
  /// The registry makes these.
  explicit metric(std::shared_ptr<detail::metric_family> family) noexcept : family_{std::move(family)} {}

  /// Removes one series, as when its object has gone.
  void forget(const label_values& labels) const { family_->forget(labels); }

 protected:
  std::shared_ptr<detail::metric_family> family_;  ///< All of its series.
};

/// A number that only rises.
class counter : public metric {
 public:
  using metric::metric;

  /// Throws `std::invalid_argument` if `amount` is negative.
  void add(double amount = 1, const label_values& labels = {}) const {
    if (!(amount >= 0)) throw std::invalid_argument{"the counter " + family_->about.name + " can only rise"};
    family_->update(labels, [&](auto& series) { series.value += amount; });
  }
};

/// A number that may rise and fall.
class gauge : public metric {
 public:
  using metric::metric;

  /// Replaces the value.
  void set(double value, const label_values& labels = {}) const {
    family_->update(labels, [&](auto& series) { series.value = value; });
  }
};

/// Counts samples in buckets.
class histogram : public metric {
 public:
  using metric::metric;

  /// Adds one sample.
  void observe(double sample, const label_values& labels = {}) const {
    const auto& bounds = family_->about.bounds;
    const auto bucket = std::ranges::lower_bound(bounds, std::isnan(sample) ? HUGE_VAL : sample) - bounds.begin();
    family_->update(labels, [&](auto& series) {
      series.value += sample;
      ++series.counts[static_cast<std::size_t>(bucket)];
    });
  }
};

/// Metrics of your own. Cheap to copy and thread-safe. It throws `settings_error` for a name that Prometheus would not
/// take, or that is in use.
class metrics_registry {
 public:
  /// By custom, its name ends in `_total`.
  [[nodiscard]] tenure::counter counter(std::string name, std::string help,
                                        std::vector<std::string> labels = {}) const {
    return tenure::counter{add({std::move(name), "counter", std::move(help), std::move(labels)})};
  }

  /// `labels` are their names.
  [[nodiscard]] tenure::gauge gauge(std::string name, std::string help, std::vector<std::string> labels = {}) const {
    return tenure::gauge{add({std::move(name), "gauge", std::move(help), std::move(labels)})};
  }

  /// `bounds` are those of its buckets, and must rise.
  [[nodiscard]] tenure::histogram histogram(std::string name, std::string help, std::vector<double> bounds,
                                            std::vector<std::string> labels = {}) const {
    const auto is_finite = [](double bound) { return std::isfinite(bound); };
    if (bounds.empty() || !std::ranges::all_of(bounds, is_finite) ||
        std::ranges::adjacent_find(bounds, std::greater_equal{}) != bounds.end()) {
      throw settings_error{"the histogram " + in_quotes(name) + " needs bounds that are finite, and rise"};
    }
    return tenure::histogram{
        add({std::move(name), "histogram", std::move(help), std::move(labels), std::move(bounds)})};
  }

  /// All of them in Prometheus's text format, for `probe_endpoints::more_metrics`.
  [[nodiscard]] std::string text() const {
    const std::lock_guard lock{state_->mutex};
    std::string lines;
    for (const auto& each : state_->families) lines += each->text();
    return lines;
  }

 private:
  struct shared_state {
    std::mutex mutex;
    std::set<std::string> names;
    std::vector<std::shared_ptr<detail::metric_family>> families;
  };

  static bool is_name(std::string_view text) {
    constexpr std::string_view allowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos && text.front() > '9' &&
           !text.starts_with("__");
  }

  [[nodiscard]] std::shared_ptr<detail::metric_family> add(detail::metric_family::description about) const {
    const auto refuse = [&](const std::string& why) {
      throw settings_error{"the metric " + in_quotes(about.name) + ' ' + why};
    };
    // Prometheus refuses a whole page on which a name comes twice.
    for (const char* ours : {"tenure_", "leader_election_", "controller_runtime_", "workqueue_"}) {
      if (about.name.starts_with(ours)) refuse(std::string{"begins with "} + ours + ", as the library's own do");
    }
    if (!is_name(about.name)) refuse("needs a name of letters, digits and underscores");
    const std::set<std::string> labels{about.labels.begin(), about.labels.end()};
    if (labels.size() != about.labels.size() || labels.contains("le") || !std::ranges::all_of(labels, is_name)) {
      refuse("needs labels of letters, digits and underscores, each once, and none named le");
    }
    std::vector<std::string> names{about.name};
    if (!about.bounds.empty()) names = {about.name, about.name + "_bucket", about.name + "_sum", about.name + "_count"};
    const std::lock_guard lock{state_->mutex};
    if (std::ranges::any_of(names, [&](const auto& name) { return state_->names.contains(name); }))
      refuse("has a name that is in use");
    state_->names.insert(names.begin(), names.end());
    return state_->families.emplace_back(std::make_shared<detail::metric_family>(std::move(about)));
  }

  std::shared_ptr<shared_state> state_ = std::make_shared<shared_state>();
};

}  // namespace tenure
