#pragma once

#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>
#include <deque>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include <tenure/resume/release_term.hpp>

#include "cli/run/posix.hpp"

namespace cli::wrapper {

/// What `tenure` and its keeper say to each other. To have the work killed, `tenure` uses the `kill_timer`.
enum class message_kind {
  // To the keeper.
  start,         ///< Run the command, unless `start_by` has passed. The text is the term's token.
  pass_signal,   ///< `number` is a signal that asks for no stop.
  stop,          ///< Send the signal `number`. From now on every descendant is work.
  check,         ///< Run the health check, and give it the serial `number`.
  cancel_check,  ///< End the health check, which has had its time.

  // To `tenure`.
  started,         ///< `number` is the command's id, and its group's.
  cannot_execute,  ///< `number` is the errno.
  got_signal,      ///< The work sent the signal `number` to its parent, meaning `tenure`.
  checked,         ///< The check with the serial `number` has ended. The text says how it failed, if it did.
  lingering,       ///< The command has exited by itself, and the text names the work that goes on.
  crashed,         ///< The command has crashed or was signalled, and the keeper has told what it left to stop.
  killing,         ///< The kill timer has run out.
  survivors,       ///< The text names what SIGKILL has not ended.
  cleaning,        ///< No work is left, and the clean-up is about to start.
  cleaned,         ///< `number` is the clean-up's exit code.
  ended,           ///< No work is left. `number` is the command's exit code, and the text names daemons that stay.
};

struct message_head {
  message_kind kind{};
  int number = 0;
  instant start_by{};
  tenure::term_id term{};  ///< With `start`: what to release if `tenure` dies.
};

struct message : message_head {
  std::string text{};
};

/// One end of the connection between the two. It never blocks, and drops nothing while the other end is open.
class channel {
 public:
  static std::array<channel, 2> make_pair() {
    std::array<int, 2> ends{};
    checked(::socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, ends.data()),
            "cannot create a socket pair");
    return {channel{ends[0]}, channel{ends[1]}};
  }

  /// False once `receive` has found the other end closed, which is when its process has ended.
  [[nodiscard]] bool is_open() const { return static_cast<bool>(socket_); }
  void close() { socket_.close(); }

  /// Call `receive` when this is ready.
  [[nodiscard]] pollfd interest() const {
    return {socket_.get(), static_cast<short>(unsent_.empty() ? POLLIN : POLLIN | POLLOUT), 0};
  }

  /// Whether `receive` would give something.
  [[nodiscard]] bool has_news() const {
    pollfd state = socket_.readable();
    return ::poll(&state, 1, 0) == 1;
  }

  void send(const message_head& head, const std::string& text = {}) {
    unsent_.push_back(packet_of(head, text));
    flush();
  }

  /// For a forked child, which must not send its parent's queue again. The message is lost if there is no room.
  void send_past_queue(const message_head& head) const { static_cast<void>(transmit(packet_of(head, {}))); }

  /// All that has arrived.
  [[nodiscard]] std::vector<message> receive() {
    flush();
    std::vector<message> arrived;
    for (std::array<char, longest_packet> packet{}; socket_;) {
      const auto size = ::recv(socket_.get(), packet.data(), packet.size(), 0);
      if (size == 0) close();
      if (size < 0 && errno == ECONNRESET) continue;  // What the other end sent before it closed comes next.
      if (size <= 0) break;
      message_head head;
      std::memcpy(&head, packet.data(), sizeof head);
      arrived.push_back({head, {packet.data() + sizeof head, packet.data() + size}});
    }
    return arrived;
  }

 private:
  static_assert(std::is_trivially_copyable_v<message_head>);
  static constexpr std::size_t longest_packet = 4096;

  explicit channel(int socket) : socket_{socket} {}

  static std::string packet_of(const message_head& head, const std::string& text) {
    std::string packet(sizeof head, '\0');
    std::memcpy(packet.data(), &head, sizeof head);
    return packet + text;
  }

  /// False if it should be tried again.
  [[nodiscard]] bool transmit(const std::string& packet) const {
    return ::send(socket_.get(), packet.data(), packet.size(), MSG_NOSIGNAL) >= 0 ||
           (errno != EAGAIN && errno != ENOBUFS && errno != ENOMEM);
  }

  void flush() {
    while (!unsent_.empty() && transmit(unsent_.front())) unsent_.pop_front();
  }

  descriptor socket_;
  std::deque<std::string> unsent_;
};

}  // namespace cli::wrapper
