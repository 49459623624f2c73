#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/text/json_string.hpp>
#include <tenure/election/record.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>

// A Lease as JSON.

namespace tenure::detail::kube {

inline constexpr std::string_view mark_annotation = "tenure/mark";

/// The annotations that hold a record's `term_annotations`, where it has any.
inline constexpr std::array<std::pair<std::string_view, std::string term_annotations::*>, 4> lease_annotations{
    {{"tenure/note", &term_annotations::note},
     {"tenure/handover", &term_annotations::handover},
     {"tenure/shards", &term_annotations::shards},
     {"tenure/heartbeat", &term_annotations::heartbeat}}};

/// Appends a JSON member, and a comma.
inline void append_member(std::string& out, std::string_view name, std::string_view text) {
  append_string(out, name);
  append_string(out += ':', text);
  out += ',';
}

/// All of a Lease that is not the record or the version, ready to be sent back: a write erases what it leaves out.
/// Each text is some JSON members, each followed by a comma.
struct lease_envelope {
  std::string top = R"("apiVersion":"coordination.k8s.io/v1","kind":"Lease",)";
  std::string metadata{};
  std::string annotations{};
  std::string spec{};
  std::string mark_member{};        ///< Kept as found, also when it is no mark of ours.
  std::optional<term_mark> mark{};  ///< What `mark_member` says.

  /// Text that is no mark of ours is removed only by a mark that takes its place.
  void set_mark(const std::optional<term_mark>& next) {
    if (next == mark) return;
    mark = next;
    mark_member.clear();
    if (mark) append_member(mark_member, mark_annotation, to_string(*mark));
  }
};

/// The Lease that holds `value`, whose mark is the envelope's. `expected` is null for one that is to be created.
inline std::string encode_lease(const lease_envelope& around, const store_version* expected, const record& value) {
  std::string out;
  out.reserve(384 + around.top.size() + around.metadata.size() + around.annotations.size() + around.spec.size() +
              around.mark_member.size() + value.holder.size() + value.annotations.note.size() +
              value.annotations.handover.size());
  const auto add_time = [&out](std::string_view opening, const std::optional<wall_time>& time) {
    if (!time) return;
    append_timestamp(out += opening, *time);
    out += "\",";
  };
  out.append("{").append(around.top).append(R"("metadata":{)").append(around.metadata);
  if (expected != nullptr) out.append(R"("resourceVersion":")").append(expected->to_string()).append("\",");
  out.append(R"("annotations":{)").append(around.annotations).append(around.mark_member);
  for (const auto& [name, field] : lease_annotations) {
    if (const auto& text = value.annotations.*field; !text.empty()) append_member(out, name, text);
  }
  if (out.back() == ',') out.pop_back();
  // Never left out: a Lease without a holder can crash an API server that runs coordinated elections.
  append_member(out.append(R"(}},"spec":{)").append(around.spec), "holderIdentity", value.holder);
  if (value.lease_duration.count() != 0) {
    out.append(R"("leaseDurationSeconds":)").append(std::to_string(value.lease_duration.count())).append(",");
  }
  add_time(R"("acquireTime":")", value.acquire_time);
  add_time(R"("renewTime":")", value.renew_time);
  out.append(R"("leaseTransitions":)").append(std::to_string(value.transitions)).append("}}");
  return out;
}

inline std::string members_except(const json& object, const std::vector<std::string_view>& left_out) {
  std::string out;
  if (!object.is_object()) return out;
  for (const auto& [name, value] : object.get_ref<const json::object_t&>()) {
    if (std::find(left_out.begin(), left_out.end(), name) != left_out.end()) continue;
    append_string(out, name);
    out.append(":").append(to_text(value)).append(",");
  }
  return out;
}

/// Fills `found` and `around`. On failure gives the field that is wrong.
inline std::optional<std::string> decode_lease(const json& lease, snapshot& found, lease_envelope& around) {
  const json& metadata = member(lease, "metadata");
  const json& annotations = member(metadata, "annotations");
  const json& spec = member(lease, "spec");
  std::optional<std::string> wrong;
  const auto count = [&](const std::string& name) -> std::int32_t {
    const auto* const number = member(spec, name).get_ptr<const json::number_unsigned_t*>();
    if (number != nullptr && *number <= std::numeric_limits<std::int32_t>::max())
      return static_cast<std::int32_t>(*number);
    if (!member(spec, name).is_null()) wrong = "spec." + name;
    return 0;
  };
  const auto time = [&](const std::string& name) {
    const auto parsed = parse_timestamp(text_member(spec, name));
    if (!parsed && !member(spec, name).is_null()) wrong = "spec." + name;
    return parsed;
  };
  const auto version = store_version::parse(text_member(metadata, "resourceVersion"));
  const json& holder = member(spec, "holderIdentity");
  if (text_member(lease, "kind") != "Lease") return "kind";
  if (!version) return "metadata.resourceVersion";
  if (text_member(metadata, "uid").empty()) return "metadata.uid";  // Without it, a PUT would revive a deleted Lease.
  if (!spec.is_object() && !spec.is_null()) return "spec";
  if (!holder.is_string() && !holder.is_null()) return "spec.holderIdentity";

  found = {{.holder = text_member(spec, "holderIdentity"),
            .lease_duration = std::chrono::seconds{count("leaseDurationSeconds")},
            .acquire_time = time("acquireTime"),
            .renew_time = time("renewTime"),
            .transitions = count("leaseTransitions"),
            .mark = parse_mark(text_member(annotations, mark_annotation))},
           *version};
  std::vector ours{mark_annotation};
  for (const auto& [name, field] : lease_annotations) {
    found.value.annotations.*field = text_member(annotations, name);
    ours.push_back(name);
  }
  around.top = members_except(lease, {"metadata", "spec"});
  // The server keeps managedFields when a write leaves them out.
  around.metadata = members_except(metadata, {"annotations", "resourceVersion", "managedFields"});
  around.annotations = members_except(annotations, ours);
  around.spec =
      members_except(spec, {"holderIdentity", "leaseDurationSeconds", "acquireTime", "renewTime", "leaseTransitions"});
  around.mark = found.value.mark;
  if (const json& mark = member(annotations, mark_annotation); !mark.is_null()) {
    around.mark_member = '"' + std::string{mark_annotation} + "\":" + to_text(mark) + ',';
  }
  return wrong;
}

/// Finds `metadata.resourceVersion` and stops there: all that a renewal needs of its reply.
class version_finder final : public json_reader {
 public:
  static std::optional<store_version> in(std::string_view text) {
    version_finder finder;
    finder.read(text);
    return finder.found_;
  }

  bool start_object(std::size_t /*size*/) override { return ++depth_ <= max_depth; }
  bool start_array(std::size_t /*size*/) override { return ++depth_ <= max_depth; }
  bool end_object() override { return --depth_ > 0; }
  bool end_array() override { return --depth_ > 0; }

  bool key(std::string& name) override {
    if (depth_ == 1) in_metadata_ = name == "metadata";
    at_version_ = depth_ == 2 && in_metadata_ && name == "resourceVersion";
    return true;
  }

  bool string(std::string& value) override {
    if (at_version_ && depth_ == 2) found_ = store_version::parse(value);
    return !at_version_;
  }

 private:
  std::size_t depth_ = 0;
  bool in_metadata_ = false;
  bool at_version_ = false;
  std::optional<store_version> found_;
};

}  // namespace tenure::detail::kube
