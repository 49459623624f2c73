#include "cli/run/keeper_process.hpp"

#include <sys/prctl.h>
#include <unistd.h>
#include <csignal>

#include <algorithm>
#include <array>
#include <exception>
#include <optional>
#include <string>
#include <utility>

#include <tenure/resume/release_term.hpp>

#include "cli/chosen_lock.hpp"
#include "cli/run/command_run.hpp"

namespace cli::wrapper {
namespace {

/// It has one thread until `tenure` is dead, so its children may do anything before they execute a program.
class keeper_process {
 public:
  keeper_process(surroundings& around, channel to_tenure) : around_{around}, to_tenure_{std::move(to_tenure)} {}

  void run() {
    while (to_tenure_.is_open()) {
      wait();
      take_orders();
      if (run_ && (!to_tenure_.is_open() || around_.timer->has_run_out())) run_->kill();
      advance();
    }
    if (!term_) return;
    if (finish_killing()) release();
    log_.flush();
  }

 private:
  void wait() {
    const bool heeds_timer = run_ && !run_->is_killing() && !run_->is_cleaning();
    std::array sources{around_.signals.interest(), to_tenure_.interest(),
                       heeds_timer ? around_.timer->interest() : pollfd{-1, 0, 0}};
    wait_for_any(sources, run_ ? run_->wake_at() : never);
    while (const auto signal = around_.signals.take()) {
      if (is_meant_for_tenure(*signal)) to_tenure_.send({message_kind::got_signal, signal->number});
    }
  }

  /// A script's `kill $PPID` is. If an outsider signals us, it most likely signals `tenure` as well, as systemd does.
  [[nodiscard]] bool is_meant_for_tenure(const taken_signal& signal) const {
    if (!run_ || run_->is_killing() || run_->is_cleaning() || signal.sender == 0 || signal.number == SIGCONT)
      return false;
    const auto sent_it = [&](const process& one) { return one.id == signal.sender; };
    if (std::ranges::any_of(survey_below(::getpid()).processes, sent_it)) return true;
    return ::getpgid(signal.sender) < 0;  // The sender has gone, as /bin/kill soon has.
  }

  void take_orders() {
    for (const message& order : to_tenure_.receive()) {
      if (order.kind == message_kind::start) {
        term_ = order.term;
        if (to_tenure_.is_open()) run_.emplace(around_, tree_, to_tenure_, order);
      } else if (run_) {
        run_->obey(order);
      }
    }
  }

  void advance() {
    if (!run_) return tree_.reap();
    if (run_->advance()) run_.reset();
  }

  /// False if some work outlives the Lease, so that there is nothing left to hold back.
  [[nodiscard]] bool finish_killing() {
    const instant began = now();
    for (bool named = false; run_; advance()) {
      if (now() >= began + 1s && !run_->is_cleaning() && !std::exchange(named, true)) {
        say(tenure::event_kind::error, "tenure is gone, and SIGKILL has not ended " +
                                           names_of(tree_.running().processes) + "; the lease is not released before");
      }
      if (now() >= began + 1s + around_.options.timings.lease_duration) return false;
      wait();
    }
    return true;
  }

  void release() {
    try {
      lock_flags flags = around_.options.lock;
      flags.cluster.on_event = log_;
      flags.one_shot = true;
      chosen_lock lock{flags};
      const auto result = tenure::release_term(lock, *term_, {.limit = around_.options.timings.renew_deadline});
      log_({.kind = tenure::event_kind::warning,
            .message = "tenure is gone, and its command has ended; " + result.message,
            .lease = lock.name()});
    } catch (const std::exception& error) {
      say(tenure::event_kind::error, std::string{"tenure is gone, and the lease is left to expire: "} + error.what());
    }
  }

  void say(tenure::event_kind kind, std::string text) const { log_({.kind = kind, .message = std::move(text)}); }

  surroundings& around_;
  channel to_tenure_;
  process_tree tree_;
  tenure::log_queue log_ = make_log(around_.options);
  std::optional<command_run> run_;
  std::optional<tenure::term_id> term_;  // The latest.
};

}  // namespace

void become_keeper(surroundings& around, channel to_tenure) noexcept {
  // Out of reach of a signal to `tenure`'s group, but in its session, so that the command has the terminal.
  ::setpgid(0, 0);
  ::prctl(PR_SET_NAME, "lease-keeper");
  ::prctl(PR_SET_PDEATHSIG, SIGCONT);  // In case we are stopped when `tenure` dies.
  keeper_process{around, std::move(to_tenure)}.run();
  ::_exit(0);
}

}  // namespace cli::wrapper
