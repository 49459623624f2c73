#pragma once

#include <string>

#include <tenure/elector/options.hpp>

namespace tenure {

/// For `open_resume_file`.
struct resume_options {
  /// Accepts a file system that is otherwise refused as shared. You vouch that every process that can reach the file
  /// has its locks kept by one kernel, which frees a lock only when its holder has died.
  bool trust_volume = false;
  /// Notes terms, but resumes none: a witness releases them. Set it if the witness has a delay, which resuming would
  /// cut short.
  bool leave_to_witness = false;
};

/// Opens or creates a file in which this process notes its terms, for `elector_options::resume`. This process holds
/// the file's OS lock until it dies, and so do the programs that it starts. A successor that obtains it takes those
/// terms over at once, and a `witness` releases them.
///
/// Share the result among the process's electors; opening the file again gives the same one. It belongs on a local
/// volume that outlives the process and is never cloned. Throws `settings_error` if it cannot be opened, or is on a
/// shared volume.
[[nodiscard]] resume_file open_resume_file(const std::string& path, const resume_options& options = {});

}  // namespace tenure

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/resume/detail/resume.ipp>
#endif
