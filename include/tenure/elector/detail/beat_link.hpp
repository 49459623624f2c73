#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include <tenure/election/detail/machine_io.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/heartbeat.hpp>

namespace tenure::detail {

class beat_port;

/// Throws `settings_error`.
void validate_heartbeat(const heartbeat_options& options);

/// One election's use of the port that all with its address share in this process. For the driver's thread.
class beat_link {
 public:
  /// `wake` is called on the port's thread when there is something to take. Throws `std::system_error`.
  beat_link(const heartbeat_options& options, std::function<void()> wake);
  beat_link(const beat_link&) = delete;
  beat_link& operator=(const beat_link&) = delete;
  ~beat_link();

  /// For the state machine.
  [[nodiscard]] const heartbeat_settings& settings() const { return settings_; }

  void follow(const beat_interest& next);

  /// False for a call while too many elections on the port have a deputy. If that dies, all of them must write at once.
  [[nodiscard]] bool may_hear(const beat_message& message) const;
  [[nodiscard]] std::vector<addressed_message> take();

  /// It goes out with the next `flush` of any election on the port.
  void post(const addressed_message& outgoing);
  [[nodiscard]] bool must_flush() const { return must_flush_; }
  void flush();

 private:
  void put(const addressed_message& heard);

  std::shared_ptr<beat_port> port_;
  heartbeat_settings settings_;
  std::function<void()> wake_;
  std::function<void(const addressed_message&)> hear_;
  beat_interest interest_;
  bool must_flush_ = false;

  std::mutex mutex_;  // Guards all below.
  std::uint64_t ticket_ = 0;
  std::vector<addressed_message> heard_;
  token_bucket calls_{std::chrono::milliseconds{1}, 32};
  token_bucket others_ = calls_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/elector/detail/beat_link.ipp>
#endif
