#pragma once

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/cache/selectors.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/fake/field_owners.hpp>
#include <tenure/kubernetes/fake_api_options.hpp>
#include <tenure/kubernetes/objects.hpp>

namespace tenure::detail::kube {

inline std::string query_value(const api_request& request, const std::string& name) {
  const auto found = request.query.find(name);
  return found == request.query.end() ? std::string{} : found->second;
}

/// The objects of the fake API, their history, and what each verb does to them. Not thread-safe.
/// Its members throw `fake_refusal`.
class fake_store {
 public:
  struct kind_info : testing::fake_kind {
    built_in_kind rules{.traits = built_in_kind::generation | built_in_kind::put_needs_version};
    bool is_custom = true;
  };

  void define(const kubernetes::resource& what, kind_info as) {
    collections_[{what.api_version, what.plural}].info = std::move(as);
  }

  [[nodiscard]] std::uint64_t version() const noexcept { return version_; }
  void forget_history() noexcept { oldest_version_ = ++version_; }

  /// The HTTP status and the body, for anything but a watch.
  std::pair<int, json> answer(const api_request& request) {
    collection& in = route(request);
    const auto verb = request.verb;
    if (verb == "get") return {200, existing(in, request).object};
    if (verb == "list") return {200, list(in, request)};
    json body;
    if (!request.body.empty()) body = json::parse(request.body);
    if (verb == "create" || (verb == "update" && creates_by_update(in, request)))
      return {201, create(in, request, std::move(body), std::nullopt)};
    if (verb == "update") return {200, update(in, request, std::move(body), std::nullopt)};
    if (verb == "delete") return {200, remove(in, request, body)};
    if (verb == "patch" && request.content_type.starts_with("application/apply-patch")) return apply(in, request, body);
    if (verb == "patch") return {200, update(in, request, patched(existing(in, request).object, request, body), {})};

    auto removed = list(in, request);
    for (const json& item : removed["items"]) {
      auto one = request;
      one.name = metadata_text(item, "name");
      remove(in, one, body);
    }
    return {200, std::move(removed)};
  }

  /// The lines that a watch gets after version `seen`.
  [[nodiscard]] std::vector<json> events(const api_request& request, std::uint64_t seen) {
    const collection& in = route(request);
    const selector wanted{request};
    if (seen < oldest_version_) {
      return {json{{"type", "ERROR"}, {"object", fake_refusal{410, "Expired", "too old resource version"}.body()}}};
    }
    std::vector<json> lines;
    for (auto next = in.history.upper_bound(seen); next != in.history.end(); ++next) {
      const auto& [before, after] = next->second;
      const bool was_in = wanted.matches(before);
      if (wanted.matches(after)) {
        lines.push_back({{"type", was_in ? "MODIFIED" : "ADDED"}, {"object", after}});
      } else if (was_in) {
        lines.push_back({{"type", "DELETED"}, {"object", before}});
        lines.back()["object"]["metadata"]["resourceVersion"] = std::to_string(next->first);
      }
    }
    return lines;
  }

 private:
  struct entry {
    json object;
    field_owners owners;
  };

  struct collection {
    kind_info info;
    std::map<std::string, entry> entries;                    // By key.
    std::map<std::uint64_t, std::pair<json, json>> history;  // Before and after; null for absent.
  };

  class selector {
   public:
    explicit selector(const api_request& request) try
        : namespace_name_{request.target.namespace_name},
          labels_{query_value(request, "labelSelector")},
          fields_{query_value(request, "fieldSelector")} {
      for (const auto& each : fields_.requirements()) {
        if (each.path != "metadata.name" && each.path != "metadata.namespace") {
          throw fake_refusal::unmodelled("a field selector on " + each.path);
        }
      }
    } catch (const settings_error& bad) {
      throw fake_refusal::bad_request(bad.what());
    }

    [[nodiscard]] bool matches(const json& object) const {
      return !object.is_null() && (namespace_name_.empty() || metadata_text(object, "namespace") == namespace_name_) &&
             labels_.matches(meta(object, "labels")) && fields_.matches(object);
    }

   private:
    std::string namespace_name_;
    label_selector labels_;
    field_selector fields_;
  };

  static std::string key_in(const api_request& request, const std::string& name) {
    return to_string(kubernetes::object_key{request.target.namespace_name, name});
  }

  static fake_refusal not_found(const std::string& plural, const std::string& name) {
    return {404, "NotFound", plural + ' ' + in_quotes(name) + " not found", {{"name", name}, {"kind", plural}}};
  }

  collection& route(const api_request& request) {
    const auto& namespace_name = request.target.namespace_name;
    const auto& subresource = request.target.subresource;
    const auto no_route = [](const std::string& why) { return fake_refusal{404, "NotFound", why}; };
    const auto found = collections_.find({request.target.api_version, request.target.plural});
    if (found == collections_.end()) throw no_route("the fake API has no such kind until it is given to define");
    const kind_info& info = found->second.info;
    const bool spans_namespaces = request.verb == "list" || request.verb == "watch";
    if (!info.namespaced && !namespace_name.empty()) throw no_route("this kind has no namespace");
    if (info.namespaced && namespace_name.empty() && !spans_namespaces) throw no_route("this kind needs a namespace");
    if (subresource == "status" && !info.has_status) throw no_route("this kind has no status subresource");
    const bool fits_status = request.verb == "get" || request.verb == "update" || request.verb == "patch";
    if (!subresource.empty() && (subresource != "status" || !fits_status)) {
      throw fake_refusal::unmodelled("the subresource " + in_quotes(subresource));
    }
    return found->second;
  }

  static bool creates_by_update(const collection& in, const api_request& request) {
    return in.info.rules.has(built_in_kind::put_creates) && request.target.subresource.empty() &&
           !in.entries.contains(key_in(request, request.name));
  }

  static entry& existing(collection& in, const api_request& request) {
    const auto found = in.entries.find(key_in(request, request.name));
    if (found == in.entries.end()) throw not_found(request.target.plural, request.name);
    return found->second;
  }

  /// All in one page, which a server may do whatever the limit.
  [[nodiscard]] json list(const collection& in, const api_request& request) const {
    const selector wanted{request};
    json page{{"apiVersion", request.target.api_version}, {"kind", in.info.kind + "List"}, {"items", json::array()}};
    page["metadata"]["resourceVersion"] = std::to_string(version_);
    for (const auto& [key, each] : in.entries) {
      if (wanted.matches(each.object)) page["items"].push_back(each.object);
    }
    return page;
  }

  /// Checks that `object` is what the request's path names, and gives it the form in which it is stored.
  static void normalize(const kind_info& info, const api_request& request, json& object) {
    if (!object.is_object() || !(object["metadata"].is_object() || object["metadata"].is_null())) {
      throw fake_refusal::bad_request("the body is not an object with metadata");
    }
    const auto expect = [](json& in, const char* field, const std::string& value, bool is_required) {
      const json& given = member(in, field);
      if (given.is_null() || is_empty_text(given) ? is_required : given != value) {
        throw fake_refusal::bad_request(std::string{"the object's "} + field + " must be " + in_quotes(value));
      }
      in[field] = value;
    };
    expect(object, "apiVersion", request.target.api_version, info.is_custom);
    expect(object, "kind", info.kind, info.is_custom);
    json& metadata = object["metadata"];
    if (!request.name.empty()) expect(metadata, "name", request.name, true);
    if (info.namespaced) expect(metadata, "namespace", request.target.namespace_name, false);
    if (metadata.is_null()) return;
    if (!info.namespaced) metadata.erase("namespace");
    for (const char* field : {"labels", "annotations", "finalizers", "ownerReferences"}) {
      if (member(metadata, field).empty()) metadata.erase(field);
    }
    if (info.kind == "Secret" && object.contains("stringData")) throw fake_refusal::unmodelled("a Secret's stringData");
  }

  json create(collection& in, const api_request& request, json object, std::optional<field_owners> applied) {
    normalize(in.info, request, object);
    const auto& home = request.target.namespace_name;
    if (in.info.namespaced && !collections_[{"v1", "namespaces"}].entries.contains(home)) {
      throw not_found("namespaces", home);
    }
    auto name = metadata_text(object, "name");
    const auto prefix = metadata_text(object, "generateName");
    if (name.empty() && prefix.empty()) throw fake_refusal::invalid("name or generateName is required");
    if (name.empty()) name = prefix + std::to_string(10000 + version_);
    if (!meta(object, "managedFields").empty()) throw fake_refusal::unmodelled("writing managedFields");
    if (request.verb == "update" && !metadata_text(object, "uid").empty())
      throw fake_refusal::conflict("it has another uid");
    if (request.verb == "create" && !metadata_text(object, "resourceVersion").empty()) {
      throw fake_refusal{500, "", "resourceVersion should not be set on objects to be created"};
    }
    object["metadata"]["name"] = name;
    validate(in.info.rules, in.info.is_custom, object, {});
    if (in.entries.contains(key_in(request, name))) {
      throw fake_refusal{409, "AlreadyExists", in_quotes(name) + " already exists", {{"name", name}}};
    }
    if (in.info.has_status && in.info.rules.kind != "Node") object.erase("status");
    json& metadata = object["metadata"];
    metadata.update({{"uid", "uid-" + std::to_string(version_)}, {"creationTimestamp", time_now()}});
    metadata.erase("deletionTimestamp");
    if (in.info.rules.has(built_in_kind::generation)) metadata["generation"] = 1;
    auto owners = applied.value_or(field_owners{in.info.rules.kind});
    if (!applied) owners.note_update({}, object, {});
    return commit(in, request, {}, std::move(object), std::move(owners));
  }

  static void check_preconditions(const json& present, const json& expected) {
    for (const char* field : {"uid", "resourceVersion"}) {
      const auto value = text_member(expected, field);
      if (!value.empty() && value != metadata_text(present, field)) {
        throw fake_refusal::conflict(std::string{"the object has been modified: it has another "} + field);
      }
    }
  }

  /// In a patch, a uid is no precondition, but a change of the object.
  static void check_uid(const json& present, const json& patched) {
    const auto uid = metadata_text(patched, "uid");
    if (!uid.empty() && uid != metadata_text(present, "uid"))
      throw fake_refusal::invalid("metadata.uid: field is immutable");
  }

  static void copy_member(const json& from, json& to, const char* name) {
    to.erase(name);
    if (from.contains(name)) to[name] = from.at(name);
  }

  /// All that a generation counts.
  static json spec_of(const kind_info& info, json object) {
    // A Deployment's annotations are copied to its ReplicaSets.
    object["metadata"] = info.rules.kind == "Deployment" ? json(meta(object, "annotations")) : json{};
    if (info.has_status) object.erase("status");
    return object;
  }

  json update(collection& in, const api_request& request, json object, std::optional<field_owners> applied) {
    const entry present = existing(in, request);
    const json& before = present.object;
    normalize(in.info, request, object);
    if (in.info.rules.has(built_in_kind::put_needs_version) && request.verb == "update" &&
        metadata_text(object, "resourceVersion").empty()) {
      throw fake_refusal::invalid("metadata.resourceVersion must be specified for an update");
    }
    if (request.verb == "patch") check_uid(before, object);
    check_preconditions(before, object["metadata"]);
    const json& managed = meta(object, "managedFields");
    if (!managed.empty() && managed != meta(before, "managedFields"))
      throw fake_refusal::unmodelled("writing managedFields");
    if (request.target.subresource == "status") {
      const json given = std::exchange(object, before);
      // Each built-in kind keeps another part of it.
      for (const char* field : {"labels", "annotations", "finalizers", "ownerReferences"}) {
        if (in.info.is_custom || meta(given, field) == meta(before, field)) continue;
        throw fake_refusal::unmodelled(std::string{"changing "} + field + " through the status of a built-in kind");
      }
      copy_member(given, object, "status");
    } else if (in.info.has_status) {
      copy_member(before, object, "status");
    }
    for (const char* field : {"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
                              "deletionGracePeriodSeconds"}) {
      copy_member(before.at("metadata"), object["metadata"], field);
    }
    validate(in.info.rules, in.info.is_custom, object, before);
    if (spec_of(in.info, object) != spec_of(in.info, before)) next_generation(object);

    const json& finalizers = meta(object, "finalizers");
    if (kubernetes::being_deleted(before)) {
      const auto is_old = [&](const json& it) { return kubernetes::has_finalizer(before, it.get<std::string>()); };
      if (!std::all_of(finalizers.begin(), finalizers.end(), is_old)) {
        throw fake_refusal::invalid("no new finalizers can be added if the object is being deleted");
      }
      if (finalizers.empty()) {
        commit(in, request, before, {}, {});
        return object;
      }
    }
    auto owners = applied.value_or(present.owners);
    if (!applied) owners.note_update(before, object, request.target.subresource);
    return commit(in, request, before, std::move(object), std::move(owners));
  }

  static void next_generation(json& object) {
    const json& present = meta(object, "generation");
    if (present.is_number()) object["metadata"]["generation"] = present.get<std::int64_t>() + 1;
  }

  static json patched(json object, const api_request& request, const json& patch) {
    if (request.content_type == "application/merge-patch+json") {
      object.merge_patch(patch);
      return object;
    }
    if (request.content_type != "application/json-patch+json")
      throw fake_refusal::unmodelled("strategic merge patches");
    try {
      return object.patch(patch);
    } catch (const json::exception& failed) {
      throw fake_refusal::invalid(failed.what());
    }
  }

  std::pair<int, json> apply(collection& in, const api_request& request, json wanted) {
    if (!wanted.contains("apiVersion") || !wanted.contains("kind")) {
      throw fake_refusal::bad_request("an apply needs the object's apiVersion and kind");
    }
    normalize(in.info, request, wanted);
    const auto& part = request.target.subresource;
    const field_owners::manager manager{query_value(request, "fieldManager"), true, part};
    const bool force = query_value(request, "force") == "true";
    json fields = part.empty() ? wanted : json{{"status", member(wanted, "status")}};
    if (in.info.has_status && part.empty()) fields.erase("status");

    if (part.empty() && !in.entries.contains(key_in(request, request.name))) {
      if (!metadata_text(wanted, "uid").empty())
        throw fake_refusal::conflict("uid mismatch: no existing object was found");
      field_owners owners{in.info.rules.kind};
      auto object = owners.apply(wanted, fields, manager, force);
      return {201, create(in, request, std::move(object), std::move(owners))};
    }
    auto [before, owners] = existing(in, request);
    check_uid(before, wanted);
    check_preconditions(before, wanted["metadata"]);
    auto object = owners.apply(before, fields, manager, force);
    return {200, update(in, request, std::move(object), std::move(owners))};
  }

  json remove(collection& in, const api_request& request, const json& options) {
    const auto [before, owners] = existing(in, request);
    check_preconditions(before, member(options, "preconditions"));
    const auto policy = text_member(options, "propagationPolicy");
    if (!policy.empty() && policy != "Background") throw fake_refusal::unmodelled("the propagation policy " + policy);
    if (in.info.kind == "Namespace") throw fake_refusal::unmodelled("deleting a Namespace");
    if (in.info.kind == "Pod" && member(before, "spec").contains("nodeName")) {
      throw fake_refusal::unmodelled("the graceful deletion of a Pod that has a node");
    }
    const bool orphans = policy.empty() && in.info.rules.kind == "Job" && !kubernetes::being_deleted(before);
    if (meta(before, "finalizers").empty() && !orphans) {
      commit(in, request, before, {}, {});
      return {{"kind", "Status"},
              {"apiVersion", "v1"},
              {"status", "Success"},
              {"details", {{"name", request.name}, {"uid", meta(before, "uid")}}}};
    }
    if (kubernetes::being_deleted(before)) return before;
    json marked = before;
    if (orphans) marked["metadata"]["finalizers"].push_back("orphan");  // For the garbage collector to remove.
    marked["metadata"].update({{"deletionTimestamp", time_now()}, {"deletionGracePeriodSeconds", 0}});
    next_generation(marked);
    return commit(in, request, before, std::move(marked), owners);
  }

  /// Stores `after`, or removes the object if that is null. A write that changes nothing gets no new version.
  json commit(collection& in, const api_request& request, const json& before, json after, field_owners owners) {
    if (!after.is_null()) owners.publish_in(after);
    if (request.query.contains("dryRun")) return after;
    const auto key = key_in(request, metadata_text(after.is_null() ? before : after, "name"));
    if (after != before) {
      ++version_;
      if (!after.is_null()) after["metadata"]["resourceVersion"] = std::to_string(version_);
      in.history.emplace(version_, std::pair{before, after});
    }
    if (after.is_null()) {
      in.entries.erase(key);
    } else {
      in.entries.insert_or_assign(key, entry{after, std::move(owners)});
    }
    return after;
  }

  std::map<std::pair<std::string, std::string>, collection> collections_;  // By API version and plural.
  std::uint64_t version_ = 1;
  std::uint64_t oldest_version_ = 0;  // That a watch may start from.
};

}  // namespace tenure::detail::kube
