#pragma once

#include <concepts>
#include <memory>
#include <optional>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include <tenure/election/event.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/objects.hpp>
#include <tenure/kubernetes/selection.hpp>
#include <tenure/log.hpp>
#include <tenure/manager/runnable.hpp>

#ifdef TENURE_WITHOUT_SIMDJSON
#error "a cache needs simdjson 3.0 or later: install it, as libsimdjson-dev on Debian, and configure again"
#endif

namespace tenure {
struct manager_options;
}  // namespace tenure

namespace tenure::detail::kube {
class cache_state;
class call_reads;
struct stored_object;
struct cache_access;
}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

/// Where a `cache` looks, and how it reports.
struct cache_options {
  observer on_event = log_to_stderr{};  ///< The errors of the watches, and of the cache's controllers. May be empty.

  /// If there are any, a selection that names no namespace is of these, and not of all. One in which the account has no
  /// rights is logged and tried again, and holds up no other.
  std::vector<std::string> namespaces{};
};

/// Copies of the cluster's objects, kept up to date by one watch for each selection, and shared by all controllers.
/// It is a runnable for the `caches` stage, so a standby is warm. Cheap to copy and thread-safe; copies are one cache.
///
/// A read sends no request, and gives a copy of its own: what is stored never changes. It knows only the objects that
/// are watched. It throws `std::logic_error` for a kind or namespace that nothing watches, and `std::runtime_error`
/// before the first list has come.
class cache {
 public:
  /// Sends nothing and starts no thread. Throws `settings_error`.
  explicit cache(const cluster& of, cache_options options = {});

  /// The same over a client, such as a fake API's.
  explicit cache(const client& over, cache_options options = {});

  /// Keeps `what` from now on, or from the start. A controller asks for its own selections. To ask again changes
  /// nothing. Throws `settings_error`.
  void watch(const selection& what) const;

  /// The same with options, which a selection can be given once, and only until its watch starts.
  void watch(const selection& what, selection_options how) const;

  /// One object, or nothing. A key without a namespace is in `kind`'s. Throws for an object that cannot be decoded.
  [[nodiscard]] std::optional<nlohmann::json> get(const resource& kind, const object_key& key) const;

  /// The same by name, in `kind`'s namespace.
  template <std::convertible_to<std::string_view> Name>
  [[nodiscard]] std::optional<nlohmann::json> get(const resource& kind, const Name& name) const {
    return get(kind, object_key{.name = std::string{std::string_view{name}}});
  }

  /// Ordered by key. Here a field selector may name any path into the object. Throws `settings_error` for a selector
  /// that is not valid.
  [[nodiscard]] std::vector<nlohmann::json> list(const selection& which) const;

  /// The objects, in `kind`'s namespace or in all, for which the index gives `value`.
  [[nodiscard]] std::vector<nlohmann::json> by_index(const resource& kind, const std::string& index,
                                                     const std::string& value) const;

  /// As `get`, straight into a struct that `TENURE_FIELDS` describes, and that names only the fields that you need.
  /// Throws `std::runtime_error`, with the path, for an object that does not fit it.
  template <std::default_initializable T>
  [[nodiscard]] std::optional<T> get(const resource& kind, const object_key& key) const {
    const stored found = find(kind, key);
    std::optional<T> read;
    if (const auto flaw = found ? read_stored(*found, read.emplace()) : std::string{}; !flaw.empty()) {
      throw std::runtime_error{misfit(kind, found, flaw)};
    }
    return read;
  }

  /// The same by name, in `kind`'s namespace.
  template <std::default_initializable T, std::convertible_to<std::string_view> Name>
    requires(!std::convertible_to<T, std::string_view>)
  [[nodiscard]] std::optional<T> get(const resource& kind, const Name& name) const {
    return get<T>(kind, object_key{.name = std::string{std::string_view{name}}});
  }

  /// As `list`, into such structs. An object that does not fit is logged, and left out.
  template <std::default_initializable T>
  [[nodiscard]] std::vector<T> list(const selection& which) const {
    return read_all<T>(which.kind, select(which));
  }

  /// The same for `by_index`.
  template <std::default_initializable T>
  [[nodiscard]] std::vector<T> by_index(const resource& kind, const std::string& index,
                                        const std::string& value) const {
    return read_all<T>(kind, look_up(kind, index, value));
  }

  /// False if `cache_options::namespaces` leaves that one out.
  [[nodiscard]] bool serves(const std::string& namespace_name) const;

  /// What its watches need.
  [[nodiscard]] std::vector<right> rights() const;

  /// False while the server lacks a kind that is watched `if_installed`.
  [[nodiscard]] bool is_installed(const resource& kind) const;

  /// Lists `kind` from the server, in its namespace or in all, so that later reads are at least as new as this call.
  /// Gives the failure, if there is one.
  [[nodiscard]] std::optional<failure> refresh(const resource& kind, const call_options& call = {}) const;

  /// Watches until *finish*, all selections on this thread. It is ready once each has been listed. While one of them
  /// cannot be kept current, a manager that leads fails readiness, and hands over to a standby that is better off.
  void run(const term& during, const ready_signal& ready) const;

  /// The same without a manager.
  void run_until(const std::stop_token& stop, const ready_signal& ready = ready_signal{nullptr}) const;

  /// How `manager::add` learns that its stage is `caches`, unless it is given another.
  template <class Manager>
  auto add_to(Manager& manager, std::string name, placement where, const manager_options& /*managed*/) const {
    where.stage = where.stage.value_or(stage::caches);
    const auto body = [self = *this](const term& during, const ready_signal& ready) { self.run(during, ready); };
    return manager.add(std::move(name), body, std::move(where));
  }

 private:
  friend detail::kube::cache_access;

  using stored = std::shared_ptr<const detail::kube::stored_object>;

  // What `get`, `list` and `by_index` find, before it is copied out.
  [[nodiscard]] stored find(const resource& kind, const object_key& key) const;
  [[nodiscard]] std::vector<stored> select(const selection& which) const;
  [[nodiscard]] std::vector<stored> look_up(const resource& kind, const std::string& index,
                                            const std::string& value) const;

  template <class T>
  [[nodiscard]] std::vector<T> read_all(const resource& kind, const std::vector<stored>& found) const {
    std::vector<T> all;
    all.reserve(found.size());
    for (const stored& each : found) {
      const auto flaw = read_stored(*each, all.emplace_back());
      if (flaw.empty()) continue;
      all.pop_back();
      warn_now_and_then(misfit(kind, each, flaw) + "; it is left out");
    }
    return all;
  }

  [[nodiscard]] static std::vector<nlohmann::json> unpack_all(const std::vector<stored>& found);
  [[nodiscard]] static std::string misfit(const resource& kind, const stored& object, const std::string& flaw);
  void warn_now_and_then(const std::string& message) const;

  /// Null outside a call of a reconciler.
  [[nodiscard]] std::shared_ptr<detail::kube::call_reads> reads() const;

  std::shared_ptr<detail::kube::cache_state> state_;
  std::weak_ptr<detail::kube::call_reads> reads_;
};

}  // namespace tenure::kubernetes

namespace tenure::detail::kube {

struct cache_access {
  static cache_state& state_of(const kubernetes::cache& shared) noexcept { return *shared.state_; }

  static kubernetes::cache noting(kubernetes::cache shared, const std::shared_ptr<call_reads>& reads) noexcept {
    shared.reads_ = reads;
    return shared;
  }
};

}  // namespace tenure::detail::kube

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/cache/cache.ipp>
#endif
