#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process_wide.hpp>
#include <tenure/resume.hpp>
#include <tenure/resume/detail/locked_file.hpp>
#include <tenure/resume/detail/resume_journal.hpp>
#include <tenure/text.hpp>

namespace tenure {
namespace detail {

/// Keeps each journal for the life of the process. A second one on the same file could never get its lock.
struct open_journals {
  std::mutex mutex;  // Guards the map.
  std::map<std::string, std::shared_ptr<resume_journal>> by_identity;
};

TENURE_PROCESS_WIDE per_process<open_journals> open_journals_v1;

}  // namespace detail

TENURE_INLINE resume_file open_resume_file(const std::string& path, const resume_options& options) {
  try {
    if (path.find('\0') != std::string::npos) throw std::runtime_error{"its path holds a null character"};
    detail::locked_file file{path, detail::locked_file::role::leader, options.trust_volume};
    auto& open = detail::open_journals_v1.get();
    const std::lock_guard lock{open.mutex};
    auto& journal = open.by_identity[file.identity()];
    if (!journal) {
      file.share_with_programs();
      journal = std::make_shared<detail::resume_journal>(path, std::move(file));
    }
    if (options.leave_to_witness) journal->leave_to_witness();
    return journal;
  } catch (const std::runtime_error& error) {
    throw settings_error{"the resume file " + in_quotes(path) + " cannot be used: " + error.what()};
  }
}

}  // namespace tenure
