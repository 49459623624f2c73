#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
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

#include <tenure/detail/config.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/manager/detail/prometheus.hpp>
#include <tenure/manager/metrics_registry.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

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

  explicit metric_family(description of) : about{std::move(of)} {
    if (about.labels.empty()) record({}, 0, false);
  }

  /// Adds `amount`, or else replaces the value with it. A sample is also counted in its bucket.
  void record(const label_values& values, double amount, bool is_sample, bool replaces = false) {
    const auto labels = labels_text(values);
    const auto bucket =
        std::ranges::lower_bound(about.bounds, std::isnan(amount) ? HUGE_VAL : amount) - about.bounds.begin();
    const std::lock_guard lock{mutex_};
    auto& [value, counts] = series_[labels];
    value = replaces ? amount : value + amount;
    counts.resize(about.bounds.size() + 1);
    counts[static_cast<std::size_t>(bucket)] += is_sample ? 1 : 0;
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
  struct series {
    double value = 0;
    std::vector<std::uint64_t> counts{};
  };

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

class metric_families {
 public:
  /// Throws `settings_error`.
  std::shared_ptr<metric_family> add(metric_family::description about) {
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
    const std::lock_guard lock{mutex_};
    if (std::ranges::any_of(names, [&](const auto& name) { return names_.contains(name); }))
      refuse("has a name that is in use");
    names_.insert(names.begin(), names.end());
    return all_.emplace_back(std::make_shared<metric_family>(std::move(about)));
  }

  [[nodiscard]] std::string text() const {
    const std::lock_guard lock{mutex_};
    std::string lines;
    for (const auto& each : all_) lines += each->text();
    return lines;
  }

 private:
  static bool is_name(std::string_view text) {
    constexpr std::string_view allowed = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return !text.empty() && text.find_first_not_of(allowed) == std::string_view::npos && text.front() > '9' &&
           !text.starts_with("__");
  }

  mutable std::mutex mutex_;
  std::set<std::string> names_;
  std::vector<std::shared_ptr<metric_family>> all_;
};

}  // namespace tenure::detail

namespace tenure {

TENURE_INLINE void metric::forget(const label_values& labels) const { family_->forget(labels); }

TENURE_INLINE void counter::add(double amount, const label_values& labels) const {
  if (!(amount >= 0)) throw std::invalid_argument{"the counter " + family_->about.name + " can only rise"};
  family_->record(labels, amount, false);
}

TENURE_INLINE void gauge::set(double value, const label_values& labels) const {
  family_->record(labels, value, false, true);
}

TENURE_INLINE void histogram::observe(double sample, const label_values& labels) const {
  family_->record(labels, sample, true);
}

TENURE_INLINE metrics_registry::metrics_registry() : families_{std::make_shared<detail::metric_families>()} {}

TENURE_INLINE counter metrics_registry::counter(std::string name, std::string help,
                                                std::vector<std::string> labels) const {
  return tenure::counter{families_->add({std::move(name), "counter", std::move(help), std::move(labels)})};
}

TENURE_INLINE gauge metrics_registry::gauge(std::string name, std::string help, std::vector<std::string> labels) const {
  return tenure::gauge{families_->add({std::move(name), "gauge", std::move(help), std::move(labels)})};
}

TENURE_INLINE histogram metrics_registry::histogram(std::string name, std::string help, std::vector<double> bounds,
                                                    std::vector<std::string> labels) const {
  const auto is_finite = [](double bound) { return std::isfinite(bound); };
  if (bounds.empty() || !std::ranges::all_of(bounds, is_finite) ||
      std::ranges::adjacent_find(bounds, std::greater_equal{}) != bounds.end()) {
    throw settings_error{"the histogram " + in_quotes(name) + " needs bounds that are finite, and rise"};
  }
  return tenure::histogram{
      families_->add({std::move(name), "histogram", std::move(help), std::move(labels), std::move(bounds)})};
}

TENURE_INLINE std::string metrics_registry::text() const { return families_->text(); }

}  // namespace tenure
