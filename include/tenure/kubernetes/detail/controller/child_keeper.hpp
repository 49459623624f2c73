#pragma once

#include <algorithm>
#include <bit>
#include <chrono>
#include <mutex>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/base64.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/kubernetes/detail/api/built_in_kinds.hpp>
#include <tenure/kubernetes/detail/controller/field_drift.hpp>
#include <tenure/kubernetes/detail/controller/reconcile_call.hpp>

namespace tenure::detail::kube {

/// Ends the name of the annotation that names the controller which has ensured a child.
inline constexpr const char* maker_suffix = "-by";

/// The annotation with the digest of what that field manager has applied.
inline std::string annotation_of(const std::string& manager) {
  return std::string{applied_annotation} + (manager == "tenure" ? "" : '-' + std::to_string(fnv1a(manager)));
}

/// Only that very version, and with its own children. False if it was gone.
inline bool remove_child(const kubernetes::client& api, const kubernetes::resource& kind, const json& child) {
  auto reply = api.remove(
      kind.in(metadata_text(child, "namespace")), metadata_text(child, "name"),
      {kubernetes::propagation::background, metadata_text(child, "uid"), metadata_text(child, "resourceVersion")});
  if (reply.not_found()) return false;
  kubernetes::must(std::move(reply));
  return true;
}

/// Continues `hash` with all of `value`, which is quicker than to hash its text. It is good only within a process.
inline std::uint64_t hash_of(const json& value, std::uint64_t hash) {
  const auto add = [&hash](std::uint64_t part) {
    hash = (std::rotl(hash, 29) ^ part) * 0x9E3779B97F4A7C15U;
    hash ^= hash >> 32U;
  };
  add(value.size() << 8U | static_cast<std::uint8_t>(value.type()));
  if (const auto* const members = value.get_ptr<const json::object_t*>()) {
    for (const auto& [name, inner] : *members) {
      add(std::hash<std::string>{}(name));
      hash = hash_of(inner, hash);
    }
  } else if (const auto* const elements = value.get_ptr<const json::array_t*>()) {
    for (const json& element : *elements) hash = hash_of(element, hash);
  } else if (const auto* const text = value.get_ptr<const std::string*>()) {
    add(std::hash<std::string>{}(*text));
  } else if (value.is_number()) {
    add(value.is_number_float() ? std::bit_cast<std::uint64_t>(value.get<double>()) : value.get<std::uint64_t>());
  } else {
    add(value == true ? 1 : 0);
  }
  return hash;
}

/// One call of `ensure` or `ensure_once`.
///
/// A child is as wanted if its annotation has the digest of the description, and the field manager still owns all that
/// the description sets. A Secret's digest leaves out its values, which are compared instead.
class child_keeper {
 public:
  child_keeper(kubernetes::request& asked, reconcile_call& call, kubernetes::resource of, json child,
               kubernetes::ensure_options how, bool is_once)
      : request_{asked},
        call_{call},
        how_{std::move(how)},
        is_once_{is_once},
        kind_{std::move(of)},
        wanted_(std::move(child)) {
    if (auto home = metadata_text(wanted_, "namespace"); !home.empty()) kind_.namespace_name = std::move(home);
    if (kind_.namespace_name.empty()) kind_.namespace_name = asked.key.namespace_name;
    key_ = to_string(kubernetes::object_key{kind_.namespace_name, name_});
    kind_.metadata_only = false;
    given_ = hash_of(wanted_,
                     fnv1a(annotation_ + (is_once ? "1" : "") + call_.controller + metadata_text(asked.object, "uid")));
    const std::lock_guard lock{call_.mutex};
    call_.ensured.insert(call_reads::id_of(kind_, key_));
  }

  json run() {
    // A child that cannot be had is refused for that, and not because nothing watches it.
    if (call_.shared().informers_of(kind_).empty()) describe();
    informers_ = watching(call_.shared(), kind_);
    const auto cached = find_in(informers_, key_);
    if (cached && cached->meets && *cached->meets == given_) return cached->unpack();
    describe();
    const auto shape = informers_.front()->object_shape();
    if (!shape.kind.empty() && !shape.namespaced && !kind_.namespace_name.empty()) refuse_owner();
    const auto seen = call_.writes->reads->version_seen(kind_, key_, meta(wanted_, "labels"));
    const bool was_seen_present = seen && *seen != store_version{};
    if (!cached && !was_seen_present) {
      if (!may_make()) return json::object();
      auto created = create();
      if (!created.conflict()) return kubernetes::must(std::move(created));
    }

    // Not through the call's client, since the reconciler does not get to see this.
    json present = cached ? cached->unpack() : kubernetes::must(call_.shared().api().get(kind_, name_));
    const bool is_ours = kubernetes::is_controlled_by(present, request_.object);
    if (!is_ours && !may_make()) return present;
    if (!is_ours) check_adoption(present);
    const json ownership = cached ? json{{"metadata", cached->metadata().unpack()}} : present;
    const json& marks = meta(ownership, "annotations");
    const bool has_digest = member(marks, annotation_) == digest_;
    const json& maker = member(marks, annotation_ + maker_suffix);
    json& wanted_maker = wanted_["metadata"]["annotations"][annotation_ + maker_suffix];
    if (is_ours && maker.is_string() && maker != wanted_maker) wanted_maker = several_makers;
    // A Secret's earlier digest may be of its values.
    const bool is_claimed = is_ours && maker == wanted_maker && (has_digest || (is_once_ && !is_secret()));
    if (is_once_) return cached && is_claimed ? note_as_met(present) : restore_metadata(present, !is_claimed);

    const field_drift drift{wanted_, present, meta(ownership, "managedFields"), how_.field_manager};
    if (is_claimed && has_values(present) && drift.field.empty()) return note_as_met(std::move(present));
    const bool is_unseen =
        seen ? *seen != version_of(present) : (!cached && would_be_cached()) || may_have_been_missed();
    if (is_unseen) refuse_unseen(present, cached != nullptr);
    return change(present, drift);
  }

 private:
  static constexpr const char* several_makers = "*";  // Once two controllers have ensured a child, neither prunes it.

  /// True only once, since the search may be for other objects. By the next call the child has its labels back.
  [[nodiscard]] bool may_have_been_missed() const {
    const std::lock_guard lock{call_.mutex};
    return call_.writes->reads->has_searched(kind_) &&
           call_.memory.doubted.insert(call_reads::id_of(kind_, key_)).second;
  }

  [[nodiscard]] std::string title() const {
    return "the " + printable(text_member(wanted_, "kind")) + ' ' + in_quotes(key_);
  }
  [[nodiscard]] bool is_secret() const { return kind_.plural == "secrets" && kind_.api_version == "v1"; }

  void describe() {
    wanted_.emplace("apiVersion", kind_.api_version);
    if (const auto* const known = find_built_in(kind_.api_version, kind_.plural)) wanted_.emplace("kind", known->kind);
    json& metadata = wanted_["metadata"];
    if (!kind_.namespace_name.empty() && text_member(metadata, "namespace").empty())
      metadata["namespace"] = kind_.namespace_name;
    // The description may be a copy of the child.
    for (const char* field : {"uid", "resourceVersion", "generation", "managedFields"}) {
      if (metadata.contains(field)) metadata.erase(field);
    }
    if (member(metadata, "creationTimestamp").is_string()) metadata.erase("creationTimestamp");
    for (const auto& ours : {annotation_, annotation_ + maker_suffix}) {
      if (member(metadata, "annotations").contains(ours)) metadata["annotations"].erase(ours);
    }
    kubernetes::set_controller(wanted_, request_.object);
    // The server does not note who owns what `stringData` sets, so a key that was dropped there would stay.
    if (is_secret() && member(wanted_, "stringData").is_object()) {
      for (const auto& [name, value] : wanted_["stringData"].get_ref<const json::object_t&>()) {
        if (!value.is_string()) throw std::invalid_argument{title() + " has no text for " + in_quotes(name)};
        wanted_["data"][name] = to_base64(value.get_ref<const std::string&>());
      }
      wanted_.erase("stringData");
    }
    const auto text = to_text(wanted_);
    fingerprint_ = fnv1a(text) + (is_once_ ? 1 : 0) + fnv1a(annotation_ + call_.controller);
    digest_ = is_once_ ? "once" : std::to_string(fnv1a(is_secret() ? to_text(without_values(wanted_)) : text));
    wanted_["metadata"]["annotations"][annotation_] = digest_;
    wanted_["metadata"]["annotations"][annotation_ + maker_suffix] = call_.controller;
  }

  static json without_values(json secret) {
    for (json& value : secret["data"]) value = nullptr;
    return secret;
  }

  [[nodiscard]] bool has_values(const json& present) const {
    if (!is_secret()) return true;
    const json& values = member(wanted_, "data");
    for (auto next = values.begin(); values.is_object() && next != values.end(); ++next) {
      const auto stored = text_member(member(present, "data"), next.key());
      if (next->is_string() && *next != stored && from_base64(*next) != from_base64(stored)) return false;
    }
    return true;
  }

  [[nodiscard]] bool would_be_cached() const {
    return std::ranges::any_of(informers_, [&](const informer* each) { return each->picks(wanted_); });
  }

  /// The cache may show a child's deletion before the owner's that caused it, so then the server is asked.
  [[nodiscard]] bool may_make() const {
    if (request_.being_deleted() || request_.left_selection()) return false;
    const std::lock_guard lock{call_.mutex};
    if (call_.memory.lost_a_child) {
      const json owner = call_.look_up(request_.kind, request_.key);
      call_.owner_is_going = meta(owner, "uid") != meta(request_.object, "uid") || kubernetes::being_deleted(owner);
      call_.memory.lost_a_child = call_.owner_is_going;
    }
    return !call_.owner_is_going;
  }

  [[nodiscard]] kubernetes::response apply_over(const json& version) const {
    auto conditional = wanted_;
    conditional["metadata"]["resourceVersion"] = version;
    return request_.api.apply(kind_, conditional, {.field_manager = how_.field_manager, .force = true});
  }

  [[nodiscard]] kubernetes::response create() const {
    // An apply ignores the version when it creates, and no object has this one. So it creates, or is a conflict.
    auto reply = is_once_ ? request_.api.create(kind_, wanted_) : apply_over("1");
    // Unless it is optional, the cache has listed the kind, so it exists.
    if (reply.no_route() && std::ranges::any_of(informers_, &informer::is_missing)) return reply;
    if (reply.no_route() && !request_.key.namespace_name.empty()) refuse_owner();
    return reply;
  }

  [[noreturn]] void refuse_owner() const {
    throw kubernetes::lasting_error{in_quotes(to_string(request_.key)) + " cannot own " + title() + ": " +
                                    std::string{no_namespaced_owner}};
  }

  void check_adoption(const json& present) const {
    const json other = kubernetes::controller_of(present);
    if (other.is_null() && how_.adopt) return call_.confirm_owner(request_);
    throw std::runtime_error{title() + " exists, but " + in_quotes(request_.key.name) + " is not its controller; " +
                             (other.is_null() ? "it has none, so set ensure_options::adopt to take it as it is"
                                              : "that is the " + printable(text_member(other, "kind")) + ' ' +
                                                    in_quotes(text_member(other, "name"))) +
                             ", or choose another name"};
  }

  /// Gives a child its labels back, by which the cache or a list may pick it, and nothing else but our claim.
  json restore_metadata(const json& present, bool claims) const {
    json changes;
    const auto restore = [&](const char* part, const std::string& name) {
      const json& value = member(meta(wanted_, part), name);
      if (member(meta(present, part), name) != value) changes[part][name] = value;
    };
    for (const auto& label : meta(wanted_, "labels").items()) restore("labels", label.key());
    if (claims) {
      json adopted = present;
      kubernetes::set_controller(adopted, request_.object);
      if (adopted != present) changes["ownerReferences"] = meta(adopted, "ownerReferences");
      for (const auto& name : {annotation_, annotation_ + maker_suffix}) restore("annotations", name);
    }
    if (changes.is_null()) return present;
    changes["resourceVersion"] = meta(present, "resourceVersion");
    return kubernetes::must(request_.api.patch(kind_, name_, {{"metadata", changes}}));
  }

  /// The description may rest on the child's absence, as a new password does. The next call will be shown it.
  [[noreturn]] void refuse_unseen(const json& present, bool is_cached) const {
    const bool cannot_be_shown = !is_cached && !would_be_cached();
    if (!cannot_be_shown) restore_metadata(present, false);
    const std::string why = cannot_be_shown ? "the reconciler has not seen it, and no selection of the cache picks it; "
                                              "give it the labels of one, or read it with r.api.get"
                                            : "the reconciler has not seen it as it is now";
    throw kubernetes::api_error{conflict_for({.verb = "patch", .target = kind_, .name = name_}, why)};
  }

  json change(const json& present, const field_drift& drift) {
    const auto fight = call_reads::id_of(kind_, key_) + drift.field;
    hold_back(fight, drift);
    auto reply = apply_over(meta(present, "resourceVersion"));
    if (reply.status == 422 && !drift.restoring.empty()) {
      auto restored = patch_over(present, drift.restoring);
      if (restored.status != 422) reply = apply_alone(kubernetes::must(std::move(restored)));
    }
    if (reply.status == 422 && could_be_created(reply)) return replace(present, reply.error->message);

    json applied = kubernetes::must(std::move(reply));
    if (version_of(applied) != version_of(present)) count_repair(fight);
    // Also if its fields cannot be followed, so that the next call sends nothing.
    return note_as_met(std::move(applied));
  }

  [[nodiscard]] json note_as_met(json child) const {
    const auto cached = find_in(informers_, key_);
    if (cached && cached->meets && cached->version == version_of(child)) *cached->meets = given_;
    return child;
  }

  [[nodiscard]] kubernetes::response patch_over(const json& present, json patch) const {
    patch.push_back(
        {{"op", "replace"}, {"path", "/metadata/resourceVersion"}, {"value", meta(present, "resourceVersion")}});
    return request_.api.patch(kind_, name_, patch, kubernetes::patch_type::json);
  }

  /// Our patch would go on owning what it has set, which no later apply could then remove.
  [[nodiscard]] kubernetes::response apply_alone(const json& patched) const {
    auto reply = apply_over(meta(patched, "resourceVersion"));
    const json& entries = meta(reply.body, "managedFields");
    const auto ours = std::find_if(entries.begin(), entries.end(), [](const json& it) {
      return member(it, "manager") == "tenure" && member(it, "operation") == "Update" && !it.contains("subresource");
    });
    if (ours == entries.end()) return reply;
    const json removal{{"op", "remove"}, {"path", "/metadata/managedFields/" + std::to_string(ours - entries.begin())}};
    return patch_over(reply.body, json::array({removal}));
  }

  /// If so, the change was refused for what the child is now. The server validates before it finds the name taken.
  [[nodiscard]] bool could_be_created(const kubernetes::response& refused) const {
    const bool is_by_policy = text_member(refused.body, "message").find(" denied ") != std::string::npos;
    return !is_by_policy && request_.api.create(kind_, wanted_, {.dry_run = true}).conflict();
  }

  json replace(const json& present, const std::string& refusal) {
    if (!how_.replace) {
      throw kubernetes::lasting_error{title() +
                                      " cannot be changed in that way; change it back, or set "
                                      "ensure_options::replace if it may be made anew: " +
                                      refusal};
    }
    if (!may_make()) return present;
    call_.confirm_owner(request_);
    if (!kubernetes::being_deleted(present)) remove_child(request_.api, kind_, present);
    return kubernetes::must(create());  // A conflict while it waits for its finalizers.
  }

  void hold_back(const std::string& fight, const field_drift& drift) const {
    const std::lock_guard lock{call_.mutex};
    const auto found = call_.memory.fights.find(fight);
    if (found == call_.memory.fights.end() || found->second.description != fingerprint_ ||
        call_.began >= found->second.next_at)
      return;
    throw std::runtime_error{
        (drift.writer.empty() ? "another writer" : "the field manager " + in_quotes(drift.writer)) +
        " keeps changing " + (drift.field.empty() ? "" : printable(drift.field) + " of ") + title() +
        ", so that is not undone for " + format_rounded(found->second.next_at - call_.began) +
        "; leave the field to one of you"};
  }

  /// A few come from people. More are a fight, which gets ever longer pauses.
  void count_repair(const std::string& fight) const {
    using namespace std::chrono_literals;
    constexpr unsigned prompt_repairs = 5;
    const std::lock_guard lock{call_.mutex};
    auto& past = call_.memory.fights[fight];
    if (past.description != fingerprint_) past = {fingerprint_};
    const duration pause =
        ++past.count <= prompt_repairs ? 0ms : 250ms * (1U << std::min(past.count - prompt_repairs, 10U));
    past.next_at = call_.began + pause;
    past.forget_at = past.next_at + 2 * pause + 10s;
  }

  kubernetes::request& request_;
  reconcile_call& call_;
  kubernetes::ensure_options how_;
  bool is_once_;
  kubernetes::resource kind_;
  json wanted_;
  std::vector<informer*> informers_;
  std::string name_ = metadata_text(wanted_, "name");
  std::string key_;
  std::string annotation_ = annotation_of(how_.field_manager);
  std::string digest_;
  std::uint64_t given_ = 0;        // Of the arguments as they came. It stays in this process, as does the next.
  std::uint64_t fingerprint_ = 0;  // Of all of the description.
};

}  // namespace tenure::detail::kube
