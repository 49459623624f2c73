#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

namespace tenure::detail {
class metric_family;
class metric_families;
}  // namespace tenure::detail

namespace tenure {

/// The values of a metric's labels, in the order of their names.
using label_values = std::vector<std::string>;

/// What all metrics of your own have in common. Cheap to copy and thread-safe. Its members throw
/// `std::invalid_argument` for the wrong number of labels.
class metric {
 public:
  /// The registry makes these.
  explicit metric(std::shared_ptr<detail::metric_family> family) noexcept : family_{std::move(family)} {}

  /// Removes one series, as when its object has gone.
  void forget(const label_values& labels) const;

 protected:
  std::shared_ptr<detail::metric_family> family_;  ///< All of its series.
};

/// A number that only rises.
class counter : public metric {
 public:
  using metric::metric;

  /// Throws `std::invalid_argument` if `amount` is negative.
  void add(double amount = 1, const label_values& labels = {}) const;
};

/// A number that may rise and fall.
class gauge : public metric {
 public:
  using metric::metric;

  /// Replaces the value.
  void set(double value, const label_values& labels = {}) const;
};

/// Counts samples in buckets.
class histogram : public metric {
 public:
  using metric::metric;

  /// Adds one sample.
  void observe(double sample, const label_values& labels = {}) const;
};

/// Metrics of your own. Cheap to copy and thread-safe. It throws `settings_error` for a name that Prometheus would not
/// take, or that is in use.
class metrics_registry {
 public:
  /// Without any metric.
  metrics_registry();

  /// By custom, its name ends in `_total`.
  [[nodiscard]] tenure::counter counter(std::string name, std::string help, std::vector<std::string> labels = {}) const;

  /// `labels` are their names.
  [[nodiscard]] tenure::gauge gauge(std::string name, std::string help, std::vector<std::string> labels = {}) const;

  /// `bounds` are those of its buckets, and must rise.
  [[nodiscard]] tenure::histogram histogram(std::string name, std::string help, std::vector<double> bounds,
                                            std::vector<std::string> labels = {}) const;

  /// All of them in Prometheus's text format, for `probe_endpoints::more_metrics`.
  [[nodiscard]] std::string text() const;

 private:
  std::shared_ptr<detail::metric_families> families_;
};

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/manager/detail/metrics_registry.ipp>
#endif
