#pragma once

#include <chrono>
#include <cstdint>
#include <string>

#include <tenure/resume/detail/format.hpp>
#include <tenure/resume/detail/locked_file.hpp>
#include <tenure/testing/fake_lock.hpp>

namespace played {

using namespace std::chrono_literals;

inline constexpr tenure::wall_time noted_time{1'767'323'045s};

inline tenure::record record_of(std::uint64_t nonce) {
  return {"a", 1h, noted_time, noted_time, 0, tenure::term_mark{tenure::mark_state::held, nonce, 0, 1h, "a"}};
}

/// Holds a resume file as a leader's process does, and dies when it is destroyed.
struct played_leader {
  explicit played_leader(const std::string& path) : file{path, tenure::detail::locked_file::role::leader, true} {
    file.wait_to_own();
  }

  void lead(const tenure::testing::fake_lock& lock, std::uint64_t nonce) {
    lock.overwrite(record_of(nonce));
    note(lock.name(), nonce);
  }

  void note(const std::string& lease, std::uint64_t nonce) {
    notes.terms[tenure::printable(lease)] = {nonce, noted_time};
    file.write(format_resume_notes(notes));
  }

  tenure::detail::locked_file file;
  tenure::detail::resume_notes notes{file.identity()};
};

}  // namespace played
