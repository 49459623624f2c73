#pragma once

#include <concepts>
#include <functional>
#include <memory>
#include <string>
#include <type_traits>
#include <utility>

#include <tenure/lock/concept.hpp>
#include <tenure/policy/checks.hpp>

namespace tenure {

/// A lock whose kind is chosen at run time, so that one `elector<any_lock>` serves a Lease, an etcd key or a file.
/// It has the abilities of the lock that it holds. Each request costs one virtual call more, and no allocation.
///
/// Copies share the one lock, so give each elector an `any_lock` made from a lock of its own.
class any_lock {
 public:
  /// Takes any type that is a `lock`.
  // Asking for the whole concept here would make it depend on itself, for a lock that is made from an `any_lock`.
  template <class Lock>
    requires(!std::derived_from<Lock, any_lock> && detail::has_read<Lock>)
  any_lock(Lock store)  // NOLINT(google-explicit-constructor)
      : held_{std::make_shared<holder<Lock>>(std::move(store))} {}

  /// Borrows a lock, as in `any_lock{std::ref(store)}`. It must outlive all copies.
  template <lock Lock>
  explicit any_lock(std::reference_wrapper<Lock> store) : held_{std::make_shared<holder<Lock&>>(store.get())} {}

  /// The held lock's name.
  [[nodiscard]] std::string name() const { return held_->name(); }

  /// As the concept `lock` describes it.
  void read(duration limit, const read_reply& reply) { held_->read(limit, reply); }

  /// As the concept `lock` describes it.
  void create(const record& value, duration limit, const write_reply& reply) { held_->create(value, limit, reply); }

  /// As the concept `lock` describes it.
  void replace(const store_version& expected, const record& value, duration limit, const write_reply& reply) {
    held_->replace(expected, value, limit, reply);
  }

  /// Whether the held lock can be watched. If not, electors and steps poll it.
  [[nodiscard]] bool can_watch() const { return held_->can_watch(); }

  /// As the concept `watchable_lock` describes it. Unless `can_watch`, the sink gets a failure at once.
  [[nodiscard]] std::shared_ptr<void> watch(const watch_sink& sink) { return held_->watch(sink); }

  /// Whether the held lock has a history.
  [[nodiscard]] bool has_history() const { return held_->has_history(); }
  /// As the concept `lock_with_history` describes it. Unless `has_history`, the answer is `absent`.
  void read_history(const store_version& before, duration limit, const read_reply& reply) {
    held_->read_history(before, limit, reply);
  }

 private:
  class interface {
   public:
    virtual ~interface() = default;

    [[nodiscard]] virtual std::string name() const = 0;
    virtual void read(duration limit, const read_reply& reply) = 0;
    virtual void create(const record& value, duration limit, const write_reply& reply) = 0;
    virtual void replace(const store_version& expected, const record& value, duration limit,
                         const write_reply& reply) = 0;
    [[nodiscard]] virtual bool can_watch() const = 0;
    virtual std::shared_ptr<void> watch(const watch_sink& sink) = 0;
    [[nodiscard]] virtual bool has_history() const = 0;
    virtual void read_history(const store_version& before, duration limit, const read_reply& reply) = 0;
  };

  template <class Lock>
  class holder final : public interface {
    static_assert(sizeof(detail::lock_check<std::remove_reference_t<Lock>>) > 0);

   public:
    explicit holder(Lock&& store) : store_{std::forward<Lock>(store)} {}

    [[nodiscard]] std::string name() const override { return store_.name(); }
    void read(duration limit, const read_reply& reply) override { store_.read(limit, reply); }
    void create(const record& value, duration limit, const write_reply& reply) override {
      store_.create(value, limit, reply);
    }
    void replace(const store_version& expected, const record& value, duration limit,
                 const write_reply& reply) override {
      store_.replace(expected, value, limit, reply);
    }

    [[nodiscard]] bool has_history() const override { return tenure::has_history(store_); }
    void read_history(const store_version& before, duration limit, const read_reply& reply) override {
      detail::read_history(store_, before, limit, reply);
    }
    [[nodiscard]] bool can_watch() const override { return tenure::can_watch(store_); }
    std::shared_ptr<void> watch(const watch_sink& sink) override { return detail::open_watch(store_, sink); }

   private:
    Lock store_;
  };

  std::shared_ptr<interface> held_;
};

}  // namespace tenure
