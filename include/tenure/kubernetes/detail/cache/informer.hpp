#pragma once

#include <atomic>
#include <chrono>
#include <concepts>
#include <exception>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <set>
#include <stdexcept>
#include <string>
#include <string_view>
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

/// One selection of a cache: the objects that its watch brings, and who wants to hear of them.
/// The sink's members run on the cache's thread, and the others on any.
class informer final : public reflector_sink {
 public:
  /// Gets the changes after the first list, in order, on the cache's thread. It must not block. No changes say that the
  /// selection has been listed late: its kind has been installed, or its namespace's rights have come.
  using listener = std::function<void(const stored_changes&)>;

  struct hooks {
    std::function<void(event)> report;
    std::function<void()> on_progress;  ///< It has been filled, or refused.
  };

  /// Throws `settings_error`.
  informer(kubernetes::selection what, hooks to)
      : what_{std::move(what)}, labels_{what_.label_selector}, fields_{what_.field_selector}, hooks_{std::move(to)} {}

  /// Says how one more user needs it. It may be missing only if it is optional for all, and be refused only if it is
  /// one namespace of a list for all.
  void want(bool is_optional, bool is_one_of_many) {
    if (!is_optional) is_optional_ = false;
    if (!is_one_of_many) is_one_of_many_ = false;
  }

  [[nodiscard]] const kubernetes::resource& kind() const noexcept { return what_.kind; }
  [[nodiscard]] kubernetes::list_options which() const { return {what_.label_selector, what_.field_selector}; }

  /// For messages.
  [[nodiscard]] std::string name() const { return printable(api_request{.target = kind()}.rbac_name()); }

  /// For a selection of its kind and namespace. Throws `settings_error`.
  [[nodiscard]] bool selects(const kubernetes::selection& other) const {
    return kind().metadata_only == other.kind.metadata_only && labels_ == label_selector{other.label_selector} &&
           fields_ == field_selector{other.field_selector};
  }

  /// Throws `settings_error` if it has options already, or has started.
  void configure(kubernetes::selection_options how) {
    for (const auto& [index, values_of] : how.indexes) {
      if (!values_of) throw settings_error{"the index " + in_quotes(index) + " has no function"};
    }
    const std::lock_guard lock{mutex_};
    if (is_started_ || std::exchange(is_configured_, true)) {
      throw settings_error{"the watch of " + name() + " has been given its options already, or has started"};
    }
    options_ = std::move(how);
  }

  /// Fixes the options.
  void start() {
    const std::lock_guard lock{mutex_};
    is_started_ = true;
  }

  /// What it holds can still be read, but no longer counts as filled.
  void stop() noexcept { is_filled_ = false; }

  void subscribe(std::weak_ptr<const listener> to) {
    const std::lock_guard lock{mutex_};
    std::erase_if(listeners_, [](const auto& each) { return each.expired(); });
    listeners_.push_back(std::move(to));
  }

  /// Whether it has ever been listed, and whether by the watch that runs now.
  [[nodiscard]] bool was_listed() const noexcept { return was_listed_; }
  [[nodiscard]] bool is_filled() const noexcept { return is_filled_; }

  /// Whether it is one namespace of a list, and the account has no rights there.
  [[nodiscard]] bool is_refused() const noexcept { return is_refused_; }

  /// Whether its kind is optional, and is not installed.
  [[nodiscard]] bool is_missing() const noexcept { return is_missing_; }

  /// How long ago it last knew itself current, or else was made.
  [[nodiscard]] duration staleness() const { return std::chrono::steady_clock::now() - current_at_.load(); }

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
  template <std::invocable<const object_store&> Look>
  auto read(Look look) const {
    const std::lock_guard lock{mutex_};
    if (!was_listed_) {
      throw std::runtime_error{"the cache has not listed " + name() + " yet" +
                               (last_failure_.empty() ? "" : ": " + last_failure_)};
    }
    return look(std::as_const(store_));
  }

  [[nodiscard]] bool has_selectors() const { return !what_.label_selector.empty() || !what_.field_selector.empty(); }
  [[nodiscard]] bool picks_labels_of(const json& object) const { return labels_.matches(meta(object, "labels")); }
  [[nodiscard]] bool picks(const json& object) const { return picks_labels_of(object) && fields_.matches(object); }
  [[nodiscard]] bool surely_picks(const json& object) const { return fields_.can_judge(object) && picks(object); }

  /// Takes note of an object as the server has just given it. False if only the server can tell whether it is picked.
  [[nodiscard]] bool assume(const json& object) {
    const auto version = version_of(object);
    if (!wants_assumption(version)) return true;
    const bool lacks_body = member(object, "kind") == partial_kind && !kind().metadata_only;
    if (picks_labels_of(object) && (lacks_body || !fields_.can_judge(object))) return false;
    auto stored =
        picks(object) ? prepare(kind().metadata_only ? decoded(partial_of(object)) : decoded(object)) : nullptr;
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
    for (const json& item : list.body["items"]) {
      present.insert(key_text(item));
      if (wants_assumption(version_of(item))) newer.push_back(prepare(decoded(item)));
    }
    const std::lock_guard lock{mutex_};
    for (const auto& object : newer) store_.assume(object->key, object, object->version);
    const auto note_if_absent = [&](const std::string& key) {
      if (!present.contains(key)) store_.assume(key, nullptr, version);
    };
    if (!scope.name.empty()) return note_if_absent(to_string(scope));
    for (const auto& object : store_.range(key_prefix(scope.namespace_name))) note_if_absent(object->key);
  }

  void store_went_back() override { has_gone_back_ = true; }
  void list_began() override { listing_.emplace(); }

  void list_ended(const std::string& version) override {
    std::unique_lock lock{mutex_};
    auto changes = std::exchange(has_gone_back_, false) ? store_.forget_assumptions() : stored_changes{};
    for (auto& each : store_.confirm_list(*listing_, version_in(version))) changes.push_back(std::move(each));
    const bool was_missing = is_missing_.exchange(false);
    const bool is_late = std::exchange(was_refused_, false) || was_missing;
    const bool is_first = !was_listed_.exchange(true);
    is_filled_ = true;
    lock.unlock();
    listing_.reset();
    if (!is_first && !changes.empty()) tell(changes);
    if (is_late) tell({});
    hooks_.on_progress();
  }

  reading take(std::string_view text, bool is_deleted) override {
    stored_object object;
    auto read = decode(text, object);
    if (read.flaw) return read;
    if (is_deleted) update([&](object_store& store) { return store.confirm_absent(object.key, object.version); });
    if (!is_deleted) keep(reuse_or_prepare(std::move(object)));
    return read;
  }

  void bookmark(const std::string& version) override {
    update([&](object_store& store) { return store.confirm_version(version_in(version)); });
  }

  void unreadable(json&& object, const failure& why) override {
    hooks_.report({.kind = event_kind::error, .message = why.message, .error = why});
    auto stub = decoded(object);
    stub.why_unreadable = why.message;
    keep(std::make_shared<const stored_object>(std::move(stub)));
  }

  void current() override {
    current_at_ = std::chrono::steady_clock::now();
    is_refused_ = false;
    std::unique_lock lock{mutex_};
    if (std::exchange(last_failure_, {}).empty()) return;
    lock.unlock();
    hooks_.report({.kind = event_kind::info, .message = "the cache hears of " + name() + " again"});
  }

  void failed(const kubernetes::response& reply) override {
    const failure& why = reply.error.value();
    listing_.reset();
    if (reply.no_route() && is_optional_) return note_missing();
    std::unique_lock lock{mutex_};
    if (std::exchange(last_failure_, why.message).empty()) failures_ = {};
    lock.unlock();
    is_refused_ = is_one_of_many_ && (is_refused_ || why.code == errc::forbidden);
    was_refused_ = was_refused_ || is_refused_;
    if (is_refused_) hooks_.on_progress();
    if (!failures_.allows(steady_clock::now(), why.message)) return;
    hooks_.report({.kind = event_kind::error, .message = why.message + "; the cache will try again", .error = why});
  }

 private:
  /// The server's word that there is no such kind is as good as an empty list.
  void note_missing() {
    current();
    std::unique_lock lock{mutex_};
    const auto changes = store_.confirm_list({}, {});
    const bool is_news = !is_missing_.exchange(true);
    is_filled_ = was_listed_ = true;
    lock.unlock();
    if (!changes.empty()) tell(changes);
    hooks_.on_progress();
    if (is_news)
      hooks_.report({.kind = event_kind::info, .message = name() + " is not installed; the cache waits for it"});
  }

  [[nodiscard]] reading decode(std::string_view text, stored_object& into) const {
    if (auto flaw = decode_object(text, into, options_.keep_managed_fields)) return {.flaw = std::move(flaw)};
    return {text_member(into.metadata(), "resourceVersion")};
  }

  /// Throws `std::runtime_error`.
  [[nodiscard]] stored_object decoded(const json& object) const {
    stored_object made;
    if (const auto flaw = decode(to_text(object), made).flaw) throw std::runtime_error{"the object " + *flaw};
    return made;
  }

  /// True only after `start`, so that `prepare` may read the options without the lock.
  [[nodiscard]] bool wants_assumption(const store_version& version) const {
    const std::lock_guard lock{mutex_};
    return is_started_ && !store_.has_reached(version);
  }

  /// This very version may be stored already: from the last list, or from the reply to our own write.
  [[nodiscard]] stored_ptr reuse_or_prepare(stored_object object) {
    if (has_gone_back_ || object.version == store_version{}) return prepare(std::move(object));
    std::unique_lock lock{mutex_};
    auto known = store_.find_version(object.key, object.version);
    lock.unlock();
    return known && known->uid == object.uid ? known : prepare(std::move(object));
  }

  /// Runs the user's functions, so no lock may be held. Only they are given a tree.
  [[nodiscard]] stored_ptr prepare(stored_object stored) {
    note_shape(stored);
    if (stored.meets) stored.index_terms.push_back(ensured_term(text_member(stored.controller(), "uid")));
    if (options_.transform) attempt("the transform", stored.key, [&] { transform(stored); });
    json object = options_.indexes.empty() ? json{} : stored.unpack();
    for (const auto& index : options_.indexes) {
      attempt("the index " + in_quotes(index.first), stored.key, [&] {
        for (const auto& value : index.second(object)) stored.index_terms.push_back(index_term(index.first, value));
      });
    }
    return std::make_shared<const stored_object>(std::move(stored));
  }

  /// What names the object, and what the controllers and the helpers rely on, survives any transform.
  void transform(stored_object& stored) const {
    json edited = stored.unpack();
    options_.transform(edited);
    for (const char* field : {"apiVersion", "kind"}) edited[field] = stored.value()[field].unpack();
    const auto metadata = stored.metadata();
    for (const char* field : {"name", "namespace", "uid", "resourceVersion", "generation", "deletionTimestamp",
                              "finalizers", "ownerReferences"}) {
      if (!metadata[field].is_null()) edited["metadata"][field] = metadata[field].unpack();
    }
    auto trimmed = decoded(edited);
    // A transform may well be there to drop large annotations, so those are kept only where `ensure` reads them.
    if (!stored.meets && trimmed.value()["metadata"]["labels"].bytes() != metadata["labels"].bytes()) {
      edited["metadata"]["labels"] = metadata["labels"].unpack();
      stored.packed_metadata = decoded(partial_of(edited)).metadata().bytes();
    }
    stored.packed = std::move(trimmed.packed);
  }

  template <std::invocable Step>
  void attempt(const std::string& what, const std::string& key, Step step) const {
    try {
      step();
    } catch (...) {
      hooks_.report({.kind = event_kind::warning,
                     .message = what + " of " + name() + " is skipped for " + in_quotes(key) +
                                ", since it threw: " + describe(std::current_exception())});
    }
  }

  void note_shape(const stored_object& object) {
    const std::lock_guard lock{mutex_};
    if (!shape_.kind.empty()) return;
    shape_ = {text_member(object.value(), "kind"), object.key.find('/') != std::string::npos};
  }

  void keep(const stored_ptr& object) {
    if (!listing_) return update([&](object_store& store) { return store.confirm(object); });
    listing_->insert_or_assign(object->key, object);
  }

  template <std::invocable<object_store&> Step>
  void update(Step step) {
    std::unique_lock lock{mutex_};
    const auto changes = step(store_);
    lock.unlock();
    if (!changes.empty()) tell(changes);
  }

  void tell(const stored_changes& changes) const {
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

  std::atomic<bool> is_optional_ = true;
  std::atomic<bool> is_one_of_many_ = true;
  std::atomic<bool> is_missing_ = false;
  std::atomic<bool> is_refused_ = false;
  std::atomic<bool> was_listed_ = false;
  std::atomic<bool> is_filled_ = false;  // Set last, so that whoever finds it filled finds the others up to date.
  std::atomic<std::chrono::steady_clock::time_point> current_at_ = std::chrono::steady_clock::now();

  mutable std::mutex mutex_;               // Guards this block.
  kubernetes::selection_options options_;  // Constant once it has started.
  bool is_configured_ = false;
  bool is_started_ = false;
  std::string last_failure_;  // Since it last knew itself current.
  shape shape_;
  object_store store_;
  std::vector<std::weak_ptr<const listener>> listeners_;

  // Only for the cache's thread.
  std::optional<std::map<std::string, stored_ptr>> listing_;
  bool has_gone_back_ = false;  // And no list has ended since.
  bool was_refused_ = false;    // Since the last list.
  once_a_minute<std::string> failures_;
};

}  // namespace tenure::detail::kube
