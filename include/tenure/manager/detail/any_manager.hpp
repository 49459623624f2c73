#pragma once

#include <memory>
#include <stop_token>
#include <string>

#include <tenure/detail/os/home_process.hpp>
#include <tenure/manager/detail/manager_setup.hpp>
#include <tenure/manager/detail/runnable_traits.hpp>
#include <tenure/manager/health.hpp>
#include <tenure/manager/runnable_group.hpp>

namespace tenure::detail {

class supervisor;

/// A `manager`, whatever its policies, so that all but its constructor is compiled once. `manager` documents the
/// members. Thread-safe.
class any_manager {
 public:
  /// Throws `settings_error`.
  explicit any_manager(manager_setup setup);
  any_manager(const any_manager&) = delete;
  any_manager& operator=(const any_manager&) = delete;
  ~any_manager();

  runnable_group add(runnable what) const;
  manager_outcome run(const std::stop_token& stop) const;
  void start(const std::stop_token& stop) const;
  void request_stop() const;
  void set_note(std::string text) const;
  manager_outcome join() const;
  [[nodiscard]] tenure::health health() const;

  /// Without the callbacks.
  [[nodiscard]] const manager_options& options() const noexcept;

 private:
  std::shared_ptr<supervisor> supervisor_;  // A call keeps a copy, since a runnable may destroy the manager.
  home_process home_;
};

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/manager/detail/any_manager.ipp>
#endif
