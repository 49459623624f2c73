#pragma once

#include <mutex>
#include <string>
#include <utility>

#include <tenure/election/store_version.hpp>

namespace fencing {

/// Holds one value, and refuses a writer once a later term has written. Thread-safe.
///
/// The comparison and the write must be one atomic step, and the token must be as durable as the value. In SQL:
/// `UPDATE t SET value = :value, token = :token WHERE id = :id AND token <= :token`.
class fenced_store {
 public:
  [[nodiscard]] bool write(const tenure::fencing_token& token, std::string value) {
    const std::lock_guard lock{mutex_};
    if (token < highest_) return false;
    highest_ = token;
    value_ = std::move(value);
    return true;
  }

  [[nodiscard]] std::string read() const {
    const std::lock_guard lock{mutex_};
    return value_;
  }

 private:
  mutable std::mutex mutex_;
  tenure::fencing_token highest_;
  std::string value_;
};

}  // namespace fencing
