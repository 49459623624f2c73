#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstdint>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include <tenure/manager/detail/prometheus.hpp>

// Controllers' metrics, with controller-runtime's names, labels and buckets, so that its dashboards work.

namespace tenure::detail {

class duration_histogram {
 public:
  /// `bounds` ascend, and are multiples of `unit`.
  duration_histogram(std::span<const std::int64_t> bounds, duration unit)
      : bounds_{bounds}, unit_{unit}, counts_(bounds.size() + 1) {}

  void add(duration sample) {
    const auto bucket = std::ranges::find_if(bounds_, [&](std::int64_t bound) { return sample <= bound * unit_; });
    ++counts_.at(static_cast<std::size_t>(bucket - bounds_.begin()));
    sum_ += sample;
  }

  friend std::string lines_of(const std::string& family, const std::string& labels, const duration_histogram& it) {
    std::vector<duration> bounds;
    for (const std::int64_t each : it.bounds_) bounds.push_back(each * it.unit_);
    return histogram_lines(family, labels, bounds, it.counts_, number_text(it.sum_.count()));
  }

 private:
  std::span<const std::int64_t> bounds_;
  duration unit_;
  std::vector<std::uint64_t> counts_;
  std::chrono::duration<double> sum_{};  // The waits of many keys add up to more than `duration` holds.
};

inline constexpr auto reconcile_milliseconds = std::to_array<std::int64_t>(
    {5,    10,   25,   50,   100,   150,   200,   250,   300,   350,   400,   450,  500,  600,
     700,  800,  900,  1000, 1250,  1500,  1750,  2000,  2500,  3000,  3500,  4000, 4500, 5000,
     6000, 7000, 8000, 9000, 10000, 15000, 20000, 25000, 30000, 40000, 50000, 60000});

inline constexpr auto queue_nanoseconds =
    std::to_array<std::int64_t>({10, 100, 1'000, 10'000, 100'000, 1'000'000, 10'000'000, 100'000'000, 1'000'000'000,
                                 10'000'000'000, 100'000'000'000, 1'000'000'000'000});

/// One controller at one moment.
struct controller_figures {
  std::string name;
  std::uint64_t successes = 0;
  std::uint64_t errors = 0;
  std::uint64_t requeues = 0;  ///< Answers of `again_after`.
  std::uint64_t workers = 0;
  std::uint64_t active_workers = 0;
  std::uint64_t depth = 0;
  std::uint64_t adds = 0;
  duration unfinished_work{};
  duration longest_running{};
  duration_histogram reconcile_time{reconcile_milliseconds, std::chrono::milliseconds{1}};
  duration_histogram queue_time{queue_nanoseconds, duration{1}};
  duration_histogram work_time{queue_nanoseconds, duration{1}};
};

inline std::string lines_of(const std::string& family, const std::string& labels, std::uint64_t count) {
  return sample_line(family, labels, std::to_string(count));
}

inline std::string lines_of(const std::string& family, const std::string& labels, duration span) {
  return sample_line(family, labels, seconds_text(span));
}

inline std::string controller_metrics_text(const std::vector<controller_figures>& all) {
  using figures = controller_figures;
  const std::string total = "controller_runtime_reconcile_total";
  auto text = family_header(total, "counter", "Calls of the reconciler, by their result.");
  for (const figures& one : all) {
    for (const auto& [result, count] :
         {std::pair{"error", one.errors}, {"requeue_after", one.requeues}, {"success", one.successes}})
      text += lines_of(total, "controller=" + label_value(one.name) + ",result=" + label_value(result), count);
  }

  const auto family = [&](const std::string& name, const char* type, const char* help, auto figure) {
    text += family_header(name, type, help);
    for (const figures& one : all) {
      auto labels = "controller=" + label_value(one.name);
      if (name.starts_with("workqueue_")) labels += ",name=" + label_value(one.name);
      text += lines_of(name, labels, one.*figure);
    }
  };
  family("controller_runtime_reconcile_errors_total", "counter", "Calls that failed.", &figures::errors);
  family("controller_runtime_reconcile_time_seconds", "histogram", "How long a call took.", &figures::reconcile_time);
  family("controller_runtime_max_concurrent_reconciles", "gauge", "Workers.", &figures::workers);
  family("controller_runtime_active_workers", "gauge", "Workers that are in a call.", &figures::active_workers);
  family("workqueue_depth", "gauge", "Keys that are due and wait for a worker.", &figures::depth);
  family("workqueue_adds_total", "counter", "Times that a key became due.", &figures::adds);
  family("workqueue_retries_total", "counter", "Keys that were queued again after a failure.", &figures::errors);
  family("workqueue_queue_duration_seconds", "histogram", "How long a due key waited for a worker.",
         &figures::queue_time);
  family("workqueue_work_duration_seconds", "histogram", "How long a worker had a key.", &figures::work_time);
  family("workqueue_unfinished_work_seconds", "gauge", "How long the running calls have taken so far, together.",
         &figures::unfinished_work);
  family("workqueue_longest_running_processor_seconds", "gauge", "How long the oldest running call has taken so far.",
         &figures::longest_running);
  return text;
}

}  // namespace tenure::detail
