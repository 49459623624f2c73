#pragma once

#include <cstdint>
#include <exception>
#include <functional>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/manifests.hpp>
#include <tenure/kubernetes/typed_controller.hpp>
#include <tenure/manager.hpp>
#include <tenure/manager/metrics_registry.hpp>
#include <tenure/shutdown_signal.hpp>

// Needs Boost, range-v3 and simdjson. A unit that only holds a reconciler needs no more than typed_controller.hpp.

namespace tenure::kubernetes {

/// How an `operator_program` differs from the usual.
struct program_options {
  std::string about{};           ///< The first lines of `--help`.
  operator_settings defaults{};  ///< An empty `resource_name` means the program's name.

  /// The default of `--watch-namespaces`: names with commas between them, or `*` for all. Empty means its own.
  std::string namespaces{};

  std::string memory = "128Mi";  ///< The limit in its manifests.

  /// May change the manager's options before that is made, as to add a `fence`.
  std::function<void(manager_options&, const cluster&)> configure{};
};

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

  /// Declares `--name VALUE`, and gives its value. The manifests pass it on. The arguments are in the order of Go's
  /// package `flag`.
  [[nodiscard]] std::string text_flag(const std::string& name, const std::string& fallback, const std::string& help);

  /// The same for a number that is not negative.
  [[nodiscard]] std::uint32_t number_flag(const std::string& name, std::uint32_t fallback, const std::string& help);

  /// The same for a duration, such as `90s`.
  [[nodiscard]] duration duration_flag(const std::string& name, duration fallback, const std::string& help);

  /// The same for `--name`, or `--name=false`.
  [[nodiscard]] bool switch_flag(const std::string& name, bool fallback, const std::string& help);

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
      if (where.shard || !where.lease.name.empty())
        plan_.leases.push_back({where.lease.namespace_name, where.shard ? "" : where.lease.name});
      if (manager_) manager_->add(std::move(name), std::move(what), std::move(where));
    });
  }

  /// Adds a right to the manifests, beyond those of the controllers and the cache.
  void allow(right more) { plan_.rights.push_back(std::move(more)); }

  /// The controllers'. Like the next two, it is not connected unless the program is going to run.
  [[nodiscard]] const kubernetes::cache& cache() const noexcept { return cache_; }

  /// Not bound to any term.
  [[nodiscard]] const kubernetes::client& client() const noexcept { return client_; }

  /// With the program's name for their source.
  [[nodiscard]] const object_events& events() const noexcept { return events_; }

  /// Yours, which `/metrics` serves after the library's.
  [[nodiscard]] const metrics_registry& metrics() const noexcept { return metrics_; }

  /// As they were read.
  [[nodiscard]] const operator_settings& settings() const noexcept { return plan_.settings; }

  /// Does what the flags ask for, until SIGTERM or SIGINT, and gives one of `exit_codes`. Call it once.
  [[nodiscard]] int run();

 private:
  /// Keeps the first exception for `run`.
  void attempt(const std::function<void()>& step);
  /// Puts the flag into the help, and gives its last value. Throws `settings_error`.
  std::optional<std::string> declare(const std::string& name, bool is_switch, const std::string& help,
                                     const std::string& fallback = {});
  void read_flags(int argc, const char* const* argv);
  void connect();
  void add_controller(const std::string& plural, const controller& one, const controller_options& options);
  void add_definition(const nlohmann::json& crd);
  [[nodiscard]] deployment_plan finished_plan() const;
  [[nodiscard]] int serve();

  std::stop_token stop_ = shutdown_signal();
  program_options options_;  // With the namespaces that the flags give.
  deployment_plan plan_;
  std::vector<std::string> undeclared_;  // The arguments that no flag has taken yet.
  std::string help_;
  std::string announcement_;
  bool are_flags_read_ = false;
  bool prints_ = false;
  std::exception_ptr fault_;
  metrics_registry metrics_;
  kubernetes::client client_ = kubernetes::client::unconnected();
  kubernetes::cache cache_{client_};
  object_events events_{client_, plan_.name};
  std::optional<manager<cluster>> manager_;  // Only if it is going to run. After all that its runnables use.
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/program/operator_program.ipp>
#endif
