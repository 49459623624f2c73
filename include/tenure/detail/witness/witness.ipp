#pragma once

#include <chrono>
#include <filesystem>
#include <stop_token>
#include <string>
#include <system_error>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/witness/witness_loop.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/text.hpp>
#include <tenure/witness.hpp>

namespace tenure {

TENURE_INLINE witness::witness(const std::string& resume_path, lock_finder find, witness_options options)
    : find_{std::move(find)}, options_{std::move(options)} {
  namespace fs = std::filesystem;
  const auto refusal = [&](const std::string& why) {
    return settings_error{"the resume file " + in_quotes(resume_path) + " cannot be used: " + why};
  };
  if (!fs::path{resume_path}.has_filename()) throw refusal("its path has no file name");
  if (resume_path.find('\0') != std::string::npos) throw refusal("its path holds a null character");
  std::error_code error;
  path_ = fs::absolute(resume_path, error);
  if (error) throw refusal(error.message());
  const auto found = fs::status(path_, error);
  if (fs::exists(found) && !fs::is_regular_file(found)) throw refusal("it is not a regular file");
  if (error == std::errc::not_a_directory || error == std::errc::filename_too_long) throw refusal(error.message());

  if (!find_) throw settings_error{"a witness needs a lock, or a function that finds locks"};
  if (options_.delay < duration::zero() || options_.delay > std::chrono::hours{24}) {
    throw settings_error{"the witness's delay (" + format_duration(options_.delay) + ") must be between 0s and 24h"};
  }
  if (options_.request_limit <= duration::zero()) throw settings_error{"request_limit must be longer than 0s"};
  if (options_.grace_period <= duration::zero()) {
    throw settings_error{"the grace period (" + format_duration(options_.grace_period) + ") must be longer than 0s"};
  }
}

TENURE_INLINE witness_outcome witness::run(const std::stop_token& stop) {
  return detail::witness_loop{path_, find_, options_}.run(stop);
}

TENURE_INLINE witness::witness(const std::string& resume_path, const any_lock& store, witness_options options)
    : witness{resume_path,
              [store](const std::string& noted) {
                if (noted != store.name()) throw settings_error{"this witness serves only " + in_quotes(store.name())};
                return store;
              },
              std::move(options)} {}

}  // namespace tenure
