#pragma once

#include <curl/curl.h>
#include <fcntl.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <concepts>
#include <cstddef>
#include <filesystem>
#include <iterator>
#include <list>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <system_error>
#include <utility>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/transfer.hpp>
#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/os/doorbell.hpp>
#include <tenure/detail/text/split.hpp>

namespace tenure::detail::http {

/// How many bytes wait in a pipe or a socket that programs would inherit. Negative for any other descriptor.
inline int backlog_if_inheritable(int number) noexcept {
  // Not fstat, for which ThreadSanitizer would report a race with whichever thread has just opened the descriptor.
  if (::fcntl(number, F_GETFD) != 0) return -1;
  int unread = 0;
  int unsent = 0;
  const bool is_socket = ::ioctl(number, TIOCOUTQ, &unsent) == 0;
  if ((!is_socket && ::fcntl(number, F_GETPIPE_SZ) < 0) || ::ioctl(number, FIONREAD, &unread) != 0) return -1;
  return unread + unsent;
}

/// Marks close-on-exec the two ends of a library's new wake-up channel, which it neither marks nor reveals. A
/// descriptor is changed only once it has shown itself to be one: it starts empty, and fills with each call of `wake`,
/// and only then.
template <std::invocable Wake>
void hide_wakeup_channel(Wake wake) {
  std::map<int, int> backlogs;
  std::error_code no_proc;
  for (const auto& entry : std::filesystem::directory_iterator{"/proc/self/fd", no_proc}) {
    int number = 0;
    if (parse_number(entry.path().filename().native(), number) && backlog_if_inheritable(number) == 0) {
      backlogs[number] = 0;
    }
  }
  for (int round = 0; round < 16 && !backlogs.empty(); ++round) {
    const bool wakes = round % 2 == 0;
    if (wakes) wake();
    for (auto next = backlogs.begin(); next != backlogs.end();) {
      const int before = std::exchange(next->second, backlog_if_inheritable(next->first));
      const bool keeps_step = wakes ? next->second > before : next->second == before;
      next = keeps_step ? std::next(next) : backlogs.erase(next);
    }
  }
  for (const auto& [number, backlog] : backlogs) ::fcntl(number, F_SETFD, FD_CLOEXEC);
}

/// Runs transfers side by side, with libcurl's multi interface and epoll. For one thread at a time.
class multi {
 public:
  /// `bell` ends a wait. Throws if there is no descriptor to be had.
  explicit multi(const doorbell& bell) : bell_{bell}, epoll_{::epoll_create1(EPOLL_CLOEXEC)} {
    if (!epoll_ || !watch(EPOLL_CTL_ADD, bell.interest().fd, EPOLLIN)) {
      throw std::system_error{errno, std::generic_category(), "epoll"};
    }
    reserve_standard_descriptors();
    handle_.reset(curl_multi_init());
    if (!handle_) throw std::runtime_error{"libcurl found no memory or no descriptor"};
    hide_wakeup_channel([this] { curl_multi_wakeup(handle_.get()); });
    check(curl_multi_setopt(handle_.get(), CURLMOPT_SOCKETFUNCTION, &on_socket));
    check(curl_multi_setopt(handle_.get(), CURLMOPT_SOCKETDATA, this));
    check(curl_multi_setopt(handle_.get(), CURLMOPT_MAXCONNECTS, most_idle_in_a_cache));
    // An older libcurl refuses these two, and needs neither: it gives each lookup a thread, which its transfer owns.
    curl_multi_setopt(handle_.get(), static_cast<CURLMoption>(resolve_threads_max_option), 1024L);
    curl_multi_setopt(handle_.get(), static_cast<CURLMoption>(quick_exit_option), 1L);
  }
  multi(const multi&) = delete;
  multi& operator=(const multi&) = delete;

  /// Its owner has given each running transfer to `discard`.
  ~multi() {
    for (const auto& each : resolving_) curl_multi_remove_handle(handle_.get(), each->handle());
  }

  /// Starts `next` on `carrier`, unless it gives a failure.
  [[nodiscard]] std::optional<failure> start(transfer& carrier, std::shared_ptr<exchange> next) {
    if (auto refused = carrier.begin(std::move(next))) return refused;
    const auto result = curl_multi_add_handle(handle_.get(), carrier.handle());
    if (result == CURLM_OK) return std::nullopt;
    return failure{errc::unavailable, std::string{"cannot start a request: "} + curl_multi_strerror(result), false};
  }

  /// Ends a transfer, which sends nothing more.
  void discard(std::unique_ptr<transfer> unwanted) {
    if (!unwanted) return;
    if (unwanted->is_resolving()) {
      // Some versions of libcurl would wait for the lookup here, while every other request waited too.
      unwanted->abandon();
      resolving_.push_back(std::move(unwanted));
    } else {
      curl_multi_remove_handle(handle_.get(), unwanted->handle());
    }
  }

  /// Does the work that waits for no socket, or that for one. Calls `ended` for each transfer that ends.
  template <std::invocable<transfer&, CURLcode> Ended>
  void drive(Ended&& ended, curl_socket_t socket = CURL_SOCKET_TIMEOUT, int events = 0) {
    int count = 0;
    // After an error, the transfers that it leaves stuck end at their deadlines.
    curl_multi_socket_action(handle_.get(), socket, events, &count);
    while (const CURLMsg* message = curl_multi_info_read(handle_.get(), &count)) {
      auto& done = transfer::of(message->easy_handle);
      const auto result = message->data.result;
      curl_multi_remove_handle(handle_.get(), done.handle());
      done.note_end();
      if (done.is_abandoned()) {
        resolving_.remove_if([&](const auto& each) { return each.get() == &done; });
      } else {
        ended(done, result);
      }
    }
  }

  /// Whether libcurl has work that waits for nothing.
  [[nodiscard]] bool is_due() const noexcept {
    long timer = -1;
    return curl_multi_timeout(handle_.get(), &timer) == CURLM_OK && timer == 0;
  }

  /// Those that libcurl waits to read.
  [[nodiscard]] std::vector<curl_socket_t> sockets() const {
    std::vector<curl_socket_t> found;
    for (std::size_t number = 0; number < reading_.size(); ++number) {
      if (reading_[number]) found.push_back(static_cast<curl_socket_t>(number));
    }
    return found;
  }

  /// Waits for a socket, the bell, libcurl's next timer or `deadline`. Calls `ready` with what to `drive`.
  template <std::invocable<curl_socket_t, int> Ready>
  void wait(clock::time_point deadline, Ready&& ready) {
    namespace chrono = std::chrono;
    const auto now = clock::now();
    auto limit = chrono::ceil<chrono::milliseconds>(std::clamp(deadline, now, now + chrono::hours{1}) - now);
    if (long timer = -1; curl_multi_timeout(handle_.get(), &timer) == CURLM_OK && timer >= 0) {
      limit = std::min(limit, chrono::milliseconds{timer});
    }
    std::array<epoll_event, 64> events;
    const int count = ::epoll_wait(epoll_.get(), events.data(), events.size(), static_cast<int>(limit.count()));
    for (const auto& event : std::span{events}.first(static_cast<std::size_t>(std::max(count, 0)))) {
      if (const int socket = event.data.fd; socket == bell_.interest().fd) {
        bell_.clear();
      } else {
        ready(socket, ((event.events & ~EPOLLOUT) != 0 ? CURL_CSELECT_IN : 0) |
                          ((event.events & EPOLLOUT) != 0 ? CURL_CSELECT_OUT : 0));
      }
    }
  }

 private:
  static constexpr long most_idle_in_a_cache = 16;
  // By number, since a program that was built with older headers may run on libcurl 8.20 or later.
  static constexpr int resolve_threads_max_option = CURLOPTTYPE_LONG + 20;
  static constexpr int quick_exit_option = CURLOPTTYPE_LONG + 21;

  static void check(CURLMcode result) {
    if (result != CURLM_OK) throw std::runtime_error{std::string{"libcurl: "} + curl_multi_strerror(result)};
  }

  bool watch(int operation, int socket, unsigned events) const noexcept {
    epoll_event interest{.events = events, .data = {.fd = socket}};
    return ::epoll_ctl(epoll_.get(), operation, socket, &interest) == 0;
  }

  void note_reading(curl_socket_t socket, bool is_reading) noexcept {
    try {
      const auto number = static_cast<std::size_t>(socket);
      if (number >= reading_.size()) reading_.resize(number + 1);
      reading_[number] = is_reading;
    } catch (const std::bad_alloc&) {  // NOLINT(bugprone-empty-catch): as for a socket that cannot be watched.
    }
  }

  /// If a socket cannot be watched, its request ends at its deadline. Telling libcurl would end all the others too.
  static int on_socket(CURL* /*easy*/, curl_socket_t socket, int wanted, void* owner, void* /*unused*/) noexcept {
    auto& self = *static_cast<multi*>(owner);
    const unsigned events =
        ((wanted & CURL_POLL_IN) != 0 ? EPOLLIN : 0U) | ((wanted & CURL_POLL_OUT) != 0 ? EPOLLOUT : 0U);
    if (wanted == CURL_POLL_REMOVE) {
      self.watch(EPOLL_CTL_DEL, socket, 0);
    } else if (!self.watch(EPOLL_CTL_ADD, socket, events)) {
      self.watch(EPOLL_CTL_MOD, socket, events);
    }
    self.note_reading(socket, (events & EPOLLIN) != 0);
    return 0;
  }

  const doorbell& bell_;
  descriptor epoll_;
  std::vector<bool> reading_;  // By socket.
  std::unique_ptr<CURLM, CURLMcode (*)(CURLM*)> handle_{nullptr, curl_multi_cleanup};
  std::list<std::unique_ptr<transfer>> resolving_;
};

}  // namespace tenure::detail::http
