#pragma once

#include <chrono>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/text/exception.hpp>
#include <tenure/election/detail/rate_limits.hpp>
#include <tenure/election/event.hpp>
#include <tenure/kubernetes/detail/cache/object_store.hpp>
#include <tenure/kubernetes/detail/client/reflector.hpp>
#include <tenure/kubernetes/objects.hpp>
#include <tenure/kubernetes/selection.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail::kube {

/// The start of the keys in a namespace, or of all keys.
inline std::string key_prefix(const std::string& namespace_name) {
  return namespace_name.empty() ? std::string{} : namespace_name + '/';
}

inline std::string key_text(const json& object) { return to_string(kubernetes::key_of(object)); }

inline std::string index_term(const std::string& index, const std::string& value) { return index + '\0' + value; }

/// Finds the children that `ensure` has made for an owner. No user's index has such a name.
inline std::string ensured_term(const std::string& owner_uid) { return index_term(std::string(1, '\0'), owner_uid); }

/// One selection of a cache: the objects that its watch brings, and who wants to hear of them.
/// The sink's members run on the watch's thread, and the others on any.
class informer final : public reflector_sink {
 public:
  /// Gets the changes after the first list, in order, on the watch's thread. It must not block.
  using listener = std::function<void(const stored_changes&)>;

  struct hooks {
    std::function<void(event)> report;
    std::function<void()> on_filled;
  };

  /// Throws `settings_error`.
  informer(kubernetes::selection what, hooks to)
      : what_{std::move(what)}, labels_{what_.label_selector}, fields_{what_.field_selector}, hooks_{std::move(to)} {}

  [[nodiscard]] const kubernetes::resource& kind() const noexcept { return what_.kind; }
  [[nodiscard]] kubernetes::list_options which() const { return {what_.label_selector, what_.field_selector}; }

  /// For messages.
  [[nodiscard]] std::string name() const { return printable(api_request{.target = kind()}.rbac_name()); }

  /// Whether it can hold objects of `other`.
  [[nodiscard]] bool overlaps(const kubernetes::resource& other) const {
    const auto& home = kind().namespace_name;
    return kind().plural == other.plural && kind().api_version == other.api_version &&
           (home.empty() || other.namespace_name.empty() || home == other.namespace_name);
  }

  [[nodiscard]] bool selects_as(const informer& other) const {
    return overlaps(other.kind()) && kind().namespace_name == other.kind().namespace_name && labels_ == other.labels_ &&
           fields_ == other.fields_;
  }

  /// Throws `settings_error` if it has options already, or has started.
  void configure(kubernetes::selection_options how) {
    for (const auto& [index, values_of] : how.indexes) {
      if (!values_of) throw settings_error{"the index " + in_quotes(index) + " has no function"};
    }
    const std::lock_guard lock{mutex_};
    if (is_configured_) {
      throw settings_error{"the watch of " + name() + " has been given its options already, or has started"};
    }
    is_configured_ = true;
    options_ = std::move(how);
  }

  /// Fixes the options.
  void start() {
    const std::lock_guard lock{mutex_};
    is_configured_ = is_started_ = true;
  }

  /// What it holds can still be read, but no longer counts as filled.
  void stop() {
    const std::lock_guard lock{mutex_};
    is_filled_ = false;
  }

  void subscribe(std::weak_ptr<const listener> to) {
    const std::lock_guard lock{mutex_};
    std::erase_if(listeners_, [](const auto& each) { return each.expired(); });
    listeners_.push_back(std::move(to));
  }

  [[nodiscard]] bool is_filled() const {
    const std::lock_guard lock{mutex_};
    return is_filled_;
  }

  /// How long ago it last knew itself current, or else was made.
  [[nodiscard]] duration staleness() const {
    const std::lock_guard lock{mutex_};
    return std::chrono::steady_clock::now() - current_at_;
  }

  /// Why it may be missing changes. Empty while its watches end on time.
  [[nodiscard]] std::string fault() const {
    const bool is_overdue = staleness() > reflector::longest_watch + std::chrono::seconds{4};
    const std::lock_guard lock{mutex_};
    if (last_failure_.empty() && !is_overdue) return {};
    return "the cache of " + name() +
           " is not current: " + (last_failure_.empty() ? "its watch brings nothing" : last_failure_);
  }

  [[nodiscard]] bool has_index(const std::string& index) const {
    const std::lock_guard lock{mutex_};
    return options_.indexes.contains(index);
  }

  /// What its objects say of their kind. Empty until it has seen one.
  struct shape {
    std::string kind;
    bool namespaced = false;
  };

  [[nodiscard]] shape object_shape() const {
    const std::lock_guard lock{mutex_};
    return shape_;
  }

  /// Calls `look` with the store, under the lock, so it should only copy pointers. Throws before the first list.
  template <class Look>
  auto read(Look look) const {
    const std::lock_guard lock{mutex_};
    if (!was_listed_) throw std::runtime_error{"the cache has not listed " + name() + " yet"};
    return look(std::as_const(store_));
  }

  [[nodiscard]] bool has_selectors() const { return !what_.label_selector.empty() || !what_.field_selector.empty(); }
  [[nodiscard]] bool picks_labels_of(const json& object) const { return labels_.matches(label_set{object}); }
  [[nodiscard]] bool picks(const json& object) const { return picks_labels_of(object) && fields_.matches(object); }
  [[nodiscard]] bool surely_picks(const json& object) const { return fields_.can_judge(object) && picks(object); }

  /// Takes note of an object as the server has just given it. False if only the server can tell whether it is picked.
  [[nodiscard]] bool assume(const json& object) {
    const auto version = version_of(object);
    if (!wants_assumption(version)) return true;
    if (picks_labels_of(object) && !fields_.can_judge(object)) return false;
    auto stored = picks(object) ? prepare(kept_of(object)) : nullptr;
    const std::lock_guard lock{mutex_};
    store_.assume(key_text(object), std::move(stored), version);
    return true;
  }

  /// The uid that readers see under `key`, or nothing.
  [[nodiscard]] std::string uid_of(const std::string& key) const {
    const std::lock_guard lock{mutex_};
    const auto found = store_.find(key);
    return found ? found->uid : std::string{};
  }

  void assume_deleted(const std::string& key, const std::string& uid) {
    const std::lock_guard lock{mutex_};
    store_.assume_deleted(key, uid);
  }

  /// Takes note of a list of the selection: of one namespace or all, and if `name` is set, of that object alone.
  void assume_listed(const kubernetes::object_key& scope, kubernetes::response list) {
    const auto version = version_of(list.body);
    if (!wants_assumption(version)) return;
    std::set<std::string> present;
    for (const auto& item : list.unreadable) present.insert(key_text(item.object));
    std::vector<stored_ptr> newer;
    for (json& item : list.body["items"]) {
      present.insert(key_text(item));
      if (wants_assumption(version_of(item))) newer.push_back(prepare(std::move(item)));
    }
    const std::lock_guard lock{mutex_};
    for (const auto& object : newer) store_.assume(object->key, object, object->version);
    std::vector<std::string> known{to_string(scope)};
    if (scope.name.empty()) {
      known.clear();
      for (const auto& object : store_.range(key_prefix(scope.namespace_name))) known.push_back(object->key);
    }
    for (const auto& key : known) {
      if (!present.contains(key)) store_.assume(key, nullptr, version);
    }
  }

  void store_went_back() override { has_gone_back_ = true; }
  void list_began() override { listing_.emplace(); }

  void listed(json&& object) override {
    const auto stored = has_gone_back_ ? prepare(std::move(object)) : reuse_or_prepare(std::move(object));
    listing_->insert_or_assign(stored->key, stored);
  }

  void list_ended(const std::string& version) override {
    std::unique_lock lock{mutex_};
    auto changes = std::exchange(has_gone_back_, false) ? store_.forget_assumptions() : stored_changes{};
    for (auto& each : store_.confirm_list(*listing_, version_in(version))) changes.push_back(std::move(each));
    const bool is_first = !std::exchange(was_listed_, true);
    is_filled_ = true;
    lock.unlock();
    listing_.reset();
    if (!is_first) tell(changes);
    hooks_.on_filled();
  }

  void changed(kubernetes::change_kind kind, json&& object) override {
    if (kind != kubernetes::change_kind::deleted) return confirm(reuse_or_prepare(std::move(object)));
    update([&](object_store& store) { return store.confirm_absent(key_text(object), version_of(object)); });
  }

  void bookmark(const std::string& version) override {
    update([&](object_store& store) { return store.confirm_version(version_in(version)); });
  }

  void unreadable(json&& object, const failure& why) override {
    hooks_.report({.kind = event_kind::error, .message = why.message, .error = why});
    auto stub = identify(object);
    stub.pack(object);
    stub.why_unreadable = why.message;
    const auto stored = std::make_shared<const stored_object>(std::move(stub));
    if (!listing_) return confirm(stored);
    listing_->insert_or_assign(stored->key, stored);
  }

  void current() override {
    std::unique_lock lock{mutex_};
    current_at_ = std::chrono::steady_clock::now();
    if (std::exchange(last_failure_, {}).empty()) return;
    lock.unlock();
    hooks_.report({.kind = event_kind::info, .message = "the cache hears of " + name() + " again"});
  }

  void failed(const failure& why) override {
    std::unique_lock lock{mutex_};
    if (std::exchange(last_failure_, why.message).empty()) failures_ = {};
    lock.unlock();
    if (!failures_.allows(steady_clock::now(), why.message)) return;
    hooks_.report({.kind = event_kind::error, .message = why.message + "; the cache will try again", .error = why});
  }

 private:
  static stored_object identify(const json& object) {
    return {key_text(object), metadata_text(object, "uid"), version_of(object), label_set{object}};
  }

  /// True only after `start`, so that `prepare` may read the options without the lock.
  [[nodiscard]] bool wants_assumption(const store_version& version) const {
    const std::lock_guard lock{mutex_};
    return is_started_ && !store_.has_reached(version);
  }

  /// This very version may be stored already: from the last list, or from the reply to our own write.
  [[nodiscard]] stored_ptr reuse_or_prepare(json object) {
    const auto version = version_of(object);
    std::unique_lock lock{mutex_};
    auto known = version == store_version{} ? nullptr : store_.find_version(key_text(object), version);
    lock.unlock();
    if (known && known->uid == metadata_text(object, "uid")) return known;
    return prepare(std::move(object));
  }

  /// A copy, without what `prepare` would drop.
  [[nodiscard]] json kept_of(const json& object) const {
    if (options_.keep_managed_fields || !applied_annotations(object).is_null()) return object;
    json copy = json::object();
    for (const auto& [name, value] : object.get_ref<const json::object_t&>()) {
      if (name != "metadata" || !value.is_object()) {
        copy[name] = value;
        continue;
      }
      for (const auto& [field, part] : value.get_ref<const json::object_t&>()) {
        if (field != "managedFields") copy[name][field] = part;
      }
    }
    return copy;
  }

  /// Runs the user's functions, so no lock may be held.
  [[nodiscard]] stored_ptr prepare(json object) {
    note_shape(object);
    auto stored = identify(object);
    if (const json& counted = meta(object, "generation"); counted.is_number_integer()) stored.generation = counted;
    if (!applied_annotations(object).is_null()) {
      stored.pack_ownership(object);
      stored.index_terms.push_back(ensured_term(text_member(kubernetes::controller_of(object), "uid")));
    }
    if (!options_.keep_managed_fields && object["metadata"].is_object()) object["metadata"].erase("managedFields");
    if (options_.transform) {
      attempt("the transform", stored.key, [&] { object = transformed(object); });
    }
    stored.pack(object);
    for (const auto& index : options_.indexes) {
      attempt("the index " + in_quotes(index.first), stored.key, [&] {
        for (const auto& value : index.second(object)) stored.index_terms.push_back(index_term(index.first, value));
      });
    }
    return std::make_shared<const stored_object>(std::move(stored));
  }

  /// What names the object, and what the controllers and the helpers rely on, survives any transform.
  [[nodiscard]] json transformed(const json& object) const {
    json edited = object;
    options_.transform(edited);
    for (const char* field : {"apiVersion", "kind"}) edited[field] = member(object, field);
    for (const char* field : {"name", "namespace", "uid", "resourceVersion", "generation", "deletionTimestamp",
                              "finalizers", "ownerReferences"}) {
      if (!meta(object, field).is_null()) edited["metadata"][field] = meta(object, field);
    }
    return edited;
  }

  template <class Step>
  void attempt(const std::string& what, const std::string& key, Step step) const {
    try {
      step();
    } catch (...) {
      hooks_.report({.kind = event_kind::warning,
                     .message = what + " of " + name() + " is skipped for " + in_quotes(key) +
                                ", since it threw: " + describe(std::current_exception())});
    }
  }

  void note_shape(const json& object) {
    const std::lock_guard lock{mutex_};
    if (shape_.kind.empty()) shape_ = {text_member(object, "kind"), !metadata_text(object, "namespace").empty()};
  }

  void confirm(const stored_ptr& object) {
    update([&](object_store& store) { return store.confirm(object); });
  }

  template <class Step>
  void update(Step step) {
    std::unique_lock lock{mutex_};
    const auto changes = step(store_);
    lock.unlock();
    tell(changes);
  }

  void tell(const stored_changes& changes) const {
    if (changes.empty()) return;
    std::unique_lock lock{mutex_};
    const auto listeners = listeners_;
    lock.unlock();
    for (const auto& each : listeners) {
      if (const auto hear = each.lock()) (*hear)(changes);
    }
  }

  const kubernetes::selection what_;
  const label_selector labels_;
  const field_selector fields_;
  const hooks hooks_;

  mutable std::mutex mutex_;               // Guards this block.
  kubernetes::selection_options options_;  // Constant once it has started.
  bool is_configured_ = false;
  bool is_started_ = false;
  bool was_listed_ = false;
  bool is_filled_ = false;  // Listed by the watch that runs now.
  std::chrono::steady_clock::time_point current_at_ = std::chrono::steady_clock::now();
  std::string last_failure_;  // Since then.
  shape shape_;
  object_store store_;
  std::vector<std::weak_ptr<const listener>> listeners_;

  // Only for the watch's thread.
  std::optional<std::map<std::string, stored_ptr>> listing_;
  bool has_gone_back_ = false;  // And no list has ended since.
  once_a_minute<std::string> failures_;
};

}  // namespace tenure::detail::kube
