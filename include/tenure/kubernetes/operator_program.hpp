#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <utility>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/program_options.hpp>
#include <tenure/kubernetes/typed_controller.hpp>
#include <tenure/manager.hpp>
#include <tenure/manager/metrics_registry.hpp>
#include <tenure/manager/operator_settings.hpp>

// Needs Boost, range-v3 and simdjson. A unit that only holds a reconciler needs no more than typed_controller.hpp.

namespace tenure::detail::kube {
class program_state;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// All of an operator's `main`. It reads the settings, connects, and runs the cache, the controllers, the probes and
/// the metrics under a manager. With `--leader-elect-witness` it is the witness instead, and with `--print-manifests`
/// it prints what deploys it, and needs no cluster.
///
/// No member but `metrics` throws for a bad setting: `run` reports the first. For one thread.
class operator_program {
 public:
  /// `name` is also that of its Lease, its account and its Deployment. Make it before any thread is started.
  operator_program(std::string name, int argc, const char* const* argv, program_options options = {});
  operator_program(const operator_program&) = delete;
  operator_program& operator=(const operator_program&) = delete;
  ~operator_program();

  /// Declares `--name VALUE`, and gives its value. The manifests pass it on.
  [[nodiscard]] std::string text_flag(const std::string& name, const std::string& help,
                                      const std::string& fallback = {});

  /// The same for a number that is not negative.
  [[nodiscard]] std::uint32_t number_flag(const std::string& name, const std::string& help, std::uint32_t fallback);

  /// The same for a duration, such as `90s`.
  [[nodiscard]] duration duration_flag(const std::string& name, const std::string& help, duration fallback);

  /// The same for `--name`, or `--name=false`.
  [[nodiscard]] bool switch_flag(const std::string& name, const std::string& help, bool fallback = false);

  /// Makes `run` report a bad setting, and exit with 2.
  void refuse(const std::string& why);

  /// Adds the controller of a `custom_resource`, and its CRD to the manifests.
  template <custom_kind Kind, reconciler_of<Kind> Reconcile>
  void add(const controller_options& options, Reconcile reconcile, const selection& own = Kind::resource()) {
    attempt([&] {
      add_controller(own.kind.plural, controller_for<Kind>(cache(), events(), own, options, std::move(reconcile)),
                     options);
      add_definition(Kind::definition());
    });
  }

  /// Adds a controller that takes its objects as JSON.
  template <reconciler Reconcile>
  void add(const selection& own, const controller_options& options, Reconcile reconcile) {
    attempt([&] { add_controller(own.kind.plural, controller{cache(), own, options, std::move(reconcile)}, options); });
  }

  /// Adds a runnable, as `manager::add` does. Say with `allow` what it does in the cluster.
  template <class Runnable>
  void add_runnable(std::string name, Runnable what, placement where = {}) {
    attempt([&] {
      allow_leases_of(where);
      if (auto* const running = manager_if_any()) running->add(std::move(name), std::move(what), std::move(where));
    });
  }

  /// Adds a right to the manifests, beyond those of the controllers and the cache.
  void allow(right more);

  /// The controllers'. Like the next two, it is not connected unless the program is going to run.
  [[nodiscard]] const kubernetes::cache& cache() const noexcept;

  /// Not bound to any term.
  [[nodiscard]] const kubernetes::client& client() const noexcept;

  /// With the program's name for their source.
  [[nodiscard]] const object_events& events() const noexcept;

  /// Yours, which `/metrics` serves after the library's.
  [[nodiscard]] const metrics_registry& metrics() const noexcept;

  /// As they were read.
  [[nodiscard]] const operator_settings& settings() const noexcept;

  /// Does what the flags ask for, until SIGTERM or SIGINT, and gives one of `exit_codes`. Call it once.
  [[nodiscard]] int run();

 private:
  void attempt(const std::function<void()>& step);
  void add_controller(const std::string& plural, const controller& one, const controller_options& options);
  void allow_leases_of(const placement& where);
  void add_definition(const nlohmann::json& crd);
  [[nodiscard]] manager<cluster>* manager_if_any() const noexcept;

  std::unique_ptr<detail::kube::program_state> state_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/program/operator_program.ipp>
#endif
