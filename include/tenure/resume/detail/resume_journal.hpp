#pragma once

#include <atomic>
#include <chrono>
#include <exception>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <stdexcept>
#include <string>
#include <thread>
#include <utility>

#include <tenure/detail/os/home_process.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/term/term_journal.hpp>
#include <tenure/resume/detail/format.hpp>
#include <tenure/resume/detail/locked_file.hpp>
#include <tenure/resume/detail/write_horizon.hpp>
#include <tenure/text.hpp>

namespace tenure::detail {

/// A leader's side of a resume file. Thread-safe. It must live as long as the process, since closing the file would
/// tell everyone that the process has died.
class resume_journal final : public term_journal, public std::enable_shared_from_this<resume_journal> {
 public:
  resume_journal(const std::string& path, locked_file file)
      : title_{"the resume file " + in_quotes(path)}, file_{std::move(file)} {
    inherited_ = notes_of_the_dead();
    if (!inherited_.empty()) inherited_writes_end_ = inherit_writes();
    notes_ = {file_.identity(), inherited_};
    for (const auto& [lease, term] : inherited_) notes_.dead.insert(term.nonce);
    if (!owned_ || inherited_.empty()) return;
    try {
      save();                              // For a witness that did not get to see the lock free.
    } catch (const std::runtime_error&) {  // NOLINT(bugprone-empty-catch): the first note will report it.
    }
  }

  void leave_to_witness() { resumes_ = false; }
  [[nodiscard]] bool is_left_to_witness() const override { return !resumes_; }

  [[nodiscard]] std::optional<term_id> predecessor(const std::string& lease) const override {
    const auto found = inherited_.find(printable(lease));
    const bool is_quiet = write_horizon::clock::now() >= inherited_writes_end_;
    return resumes_ && is_quiet && found != inherited_.end() ? std::optional{found->second} : std::nullopt;
  }

  void note(const std::string& lease, term_id began) override {
    {
      const std::lock_guard lock{queue_mutex_};
      queued_.insert_or_assign(printable(lease), began);
    }
    // Terms that wait here together are saved by the first of them.
    const std::lock_guard lock{mutex_};
    take_queued();
    if (is_saved_) return;
    try {
      // A fork shares the lock, so if either could take it, the other would not know that the file's writer lives.
      if (!owned_ && !home_.is_current()) throw std::runtime_error{"it was opened before a fork; open it afterwards"};
      if (!owned_ && file_.try_own()) take_over();
      if (owned_) return save();
      save_later();
      throw std::runtime_error{"another process holds its lock; the term will be noted as soon as that is free"};
    } catch (const std::system_error& error) {
      if (owned_) save_later();
      throw std::runtime_error{title_ + " cannot be written, and is tried again each second: " + error.what()};
    } catch (const std::runtime_error& error) {
      throw std::runtime_error{title_ + " cannot be written: " + error.what()};
    }
  }

  void write_sent(write_horizon::clock::time_point may_land_until) noexcept override { horizon_.begin(may_land_until); }
  void write_ended(write_horizon::clock::time_point may_land_until) noexcept override { horizon_.end(may_land_until); }

  /// One caller syncs for all, so that a slow disk takes one thread however many terms begin.
  void sync() noexcept override {
    if (syncs_wanted_++ > 0) return;
    for (unsigned served = 1; served > 0; served = syncs_wanted_ -= served) file_.sync();
  }

 private:
  using terms_by_lease = std::map<std::string, term_id>;

  /// Takes the lock if it can. A witness has the shared lock only for an instant, so that is waited out; if it was
  /// frozen in that instant, the shared lock gives us the same proof that it gave the witness.
  terms_by_lease notes_of_the_dead() {
    using namespace std::chrono_literals;
    const auto patience_ends = std::chrono::steady_clock::now() + 100ms;
    while (!file_.try_own()) {
      const auto text = file_.read();
      if (!file_.is_unowned()) return {};
      if (std::chrono::steady_clock::now() >= patience_ends) return terms_in(text);
      std::this_thread::sleep_for(1ms);
    }
    owned_ = true;
    return terms_in(file_.read());
  }

  [[nodiscard]] terms_by_lease terms_in(const std::string& text) const {
    auto found = parse_resume_notes(text);
    return found && found->file_identity == file_.identity() ? std::move(found->terms) : terms_by_lease{};
  }

  /// A witness may not have seen them yet, so they count as ours.
  write_horizon::clock::time_point inherit_writes() {
    const auto left = write_horizon::left_in(file_.read());
    if (left == duration::zero()) return {};
    const auto until = write_horizon::clock::now() + left;
    horizon_.begin(until);
    horizon_.end(until);
    return until;
  }

  void take_queued() {
    const std::lock_guard lock{queue_mutex_};
    for (const auto& [lease, began] : queued_) {
      is_saved_ = false;
      notes_.dead.erase(std::exchange(notes_.terms[lease], began).nonce);
    }
    queued_.clear();
  }

  /// The lock has come free, so whoever wrote the file is dead. A witness may not have seen that yet.
  void take_over() {
    for (const auto& [lease, term] : terms_in(file_.read())) {
      if (notes_.terms.try_emplace(lease, term).second) notes_.dead.insert(term.nonce);
    }
    inherit_writes();
    owned_ = true;
  }

  void save() {
    if (!is_resume_text(file_.read(resume_header.size()))) {
      throw std::runtime_error{"it holds something else; remove it, or name another"};
    }
    auto text = format_resume_notes(notes_);
    text.resize(horizon_.make_room(file_, text.size()), ' ');
    file_.write(text);
    is_saved_ = true;
  }

  /// A resume file has a thread only while another has its lock, or its disk is full.
  void save_later() {
    if (is_retrying_) return;
    start_thread("tenure-resume", [self = shared_from_this()] {
      while (!self->retry()) std::this_thread::sleep_for(std::chrono::seconds{1});
    }).detach();
    is_retrying_ = true;
  }

  bool retry() noexcept {
    try {
      file_.wait_to_own();
      const std::lock_guard lock{mutex_};
      if (!owned_) take_over();
      save();
      is_retrying_ = false;
      return true;
    } catch (const std::exception&) {
      return false;  // The next note reports it.
    }
  }

  const std::string title_;
  const locked_file file_;
  write_horizon horizon_;
  terms_by_lease inherited_;  // Fixed once constructed, as is the next.
  write_horizon::clock::time_point inherited_writes_end_;
  std::atomic<bool> resumes_{true};
  std::atomic<unsigned> syncs_wanted_{0};
  home_process home_;

  std::mutex queue_mutex_;  // Guards `queued_`.
  terms_by_lease queued_;

  std::mutex mutex_;  // Guards the rest, and the file's content.
  resume_notes notes_;
  bool is_saved_ = false;
  bool owned_ = false;
  bool is_retrying_ = false;
};

}  // namespace tenure::detail
