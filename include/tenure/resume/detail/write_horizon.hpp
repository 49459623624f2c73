#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>

#include <tenure/detail/text/split.hpp>
#include <tenure/resume/detail/format.hpp>
#include <tenure/resume/detail/locked_file.hpp>

namespace tenure::detail {

/// The last line of a resume file, `writes 0001e241`: until when a leader's writes may land, in milliseconds of the
/// monotonic clock, modulo 2^32. The digits are mapped into memory and aligned, so one store changes them all, and a
/// death leaves them whole. Thread-safe.
class write_horizon {
 public:
  using clock = std::chrono::steady_clock;

  /// How long the writes that a file's text tells of may still take.
  [[nodiscard]] static duration left_in(std::string_view text, clock::time_point now = clock::now()) {
    std::uint32_t until = 0;
    if (!parse_number(writes_digits_in(text), until, 16) || until == 0) return {};
    const std::chrono::milliseconds left{until - milliseconds_of(now)};
    // No write is given more than a minute, so a later time is a past one, or is from before a reboot.
    return left <= std::chrono::seconds{61} ? left : duration{};
  }

  void begin(clock::time_point may_land_until) noexcept {
    const std::lock_guard lock{mutex_};
    ++in_flight_;
    publish(std::max(until_, may_land_until));
  }

  void end(clock::time_point may_land_until) noexcept {
    const std::lock_guard lock{mutex_};
    unanswered_until_ = std::max(unanswered_until_, may_land_until);
    if (--in_flight_ == 0) publish(unanswered_until_);
  }

  /// Puts the line behind `size` bytes at least, and gives how many are before it. The file must be ours, and is never
  /// shortened. Throws `std::system_error`.
  std::size_t make_room(const locked_file& file, std::size_t size) {
    const std::lock_guard lock{mutex_};
    if (digits_ && size <= room_) return room_;
    const auto present = file.read().size();
    if (present == 0) file.write(resume_header);
    const bool has_line = present >= writes_line_size && std::has_single_bit(present - writes_line_size);
    const auto room =
        std::bit_ceil(std::max({size, has_line ? present - writes_line_size : present, std::size_t{256}}));
    const auto digits = std::bit_cast<std::array<char, 8>>(digits_of(until_));
    file.write(std::string{writes_key}.append(digits.data(), digits.size()) + '\n', room);
    digits_ = file.map(room + writes_key.size());
    return room_ = room;
  }

 private:
  static std::uint32_t milliseconds_of(clock::time_point time) noexcept {
    return static_cast<std::uint32_t>(std::chrono::floor<std::chrono::milliseconds>(time.time_since_epoch()).count());
  }

  /// Zero says that there has been no write.
  static std::uint64_t digits_of(clock::time_point until) noexcept {
    std::uint32_t number = until == clock::time_point{} ? 0 : (milliseconds_of(until) + 1) | 1U;
    std::array<char, 8> digits{};
    for (auto next = digits.rbegin(); next != digits.rend(); ++next, number >>= 4U)
      *next = "0123456789abcdef"[number & 15U];
    return std::bit_cast<std::uint64_t>(digits);
  }

  void publish(clock::time_point until) noexcept {
    until_ = until;
    if (digits_) std::atomic_ref{*digits_}.store(digits_of(until));
  }

  std::mutex mutex_;  // Guards the rest.
  std::shared_ptr<std::uint64_t> digits_;
  std::size_t room_ = 0;
  std::size_t in_flight_ = 0;
  clock::time_point until_;
  clock::time_point unanswered_until_;
};

}  // namespace tenure::detail
