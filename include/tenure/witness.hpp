#pragma once

#include <stop_token>
#include <string>

#include <tenure/resume/witness_options.hpp>
#include <tenure/resume/witnessed_lock.hpp>

namespace tenure {

/// Releases a dead leader's terms, so that a standby starts at once. It runs in a second process, which shares the
/// leader's resume file, and learns of the death when the file's OS lock comes free. It releases only terms that are
/// noted there, by a conditional write, and never takes a lease.
class witness {
 public:
  /// For whichever locks the file names. The file need not exist yet, and is never written.
  /// Throws `settings_error` for bad options, or if `resume_path` cannot name a regular file.
  witness(const std::string& resume_path, lock_finder find, witness_options options = {});

  /// For one lock. Terms on any other are left alone.
  witness(const std::string& resume_path, const any_lock& store, witness_options options = {});

  /// Serves one leader after another, on the calling thread, until `stop` is requested. Then it finishes the releases
  /// that are due. Whatever goes wrong meanwhile is reported as an event, and tried again.
  /// Throws `std::system_error` if it cannot get two descriptors to start with.
  witness_outcome run(const std::stop_token& stop);

 private:
  std::string path_;
  lock_finder find_;
  witness_options options_;
};

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/detail/witness/witness.ipp>
#endif
