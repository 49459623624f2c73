#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/text/split.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>

// The JSON that the voter gate reads: Nodes, and its own state.
namespace tenure::detail::kube {

/// A label as `key=value`, or as a bare key for `key=true`.
struct label_pair {
  explicit label_pair(std::string_view text)
      : key{text.substr(0, text.find('='))}, value{key.size() < text.size() ? text.substr(key.size() + 1) : "true"} {}

  /// No character of it means anything in a selector.
  [[nodiscard]] bool is_valid() const {
    constexpr std::string_view allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";
    return !key.empty() && (key + value).find_first_not_of(allowed) == std::string::npos &&
           value.find('/') == std::string::npos;
  }

  [[nodiscard]] bool is_on(const json& node) const {
    return member(member(member(node, "metadata"), "labels"), key) == json(value);
  }

  std::string key;
  std::string value;
};

/// One of a Node's conditions. All but `type` is empty if the Node has none of that type.
struct node_condition {
  std::string type{};
  std::string status{};
  std::string reason{};
  std::string message{};
  bool has_heartbeat = false;
  std::optional<wall_time> heartbeat{};   ///< None if it cannot be read.
  std::optional<wall_time> transition{};  ///< When the status last changed.

  [[nodiscard]] bool is_true() const { return status == "True"; }
};

/// If the Node has several of one type, the worst decides: one that is not `True`, or else the oldest.
inline node_condition find_condition(const json& node, const std::string& type) {
  node_condition worst{type};
  for (const json& each : member(member(node, "status"), "conditions")) {
    if (text_member(each, "type") != type) continue;
    node_condition found{type,
                         text_member(each, "status"),
                         text_member(each, "reason"),
                         text_member(each, "message"),
                         !member(each, "lastHeartbeatTime").is_null(),
                         parse_timestamp(text_member(each, "lastHeartbeatTime")),
                         parse_timestamp(text_member(each, "lastTransitionTime"))};
    if (!found.is_true()) return found;
    if (!worst.has_heartbeat || (found.has_heartbeat && found.heartbeat < worst.heartbeat)) worst = std::move(found);
  }
  return worst;
}

/// A Node that has the label.
struct etcd_member {
  etcd_member(const json& node, const std::string& condition)
      : name{text_member(member(node, "metadata"), "name")},
        vote{find_condition(node, condition)},
        ready{find_condition(node, "Ready")},
        is_being_deleted{!member(member(node, "metadata"), "deletionTimestamp").is_null()} {
    const json& annotations = member(member(node, "metadata"), "annotations");
    for (const std::string prefix : {"etcd.k3s.cattle.io/", "etcd.rke2.cattle.io/"}) {
      if (lower_case(text_member(annotations, prefix + "remove")) == "true") removal_asked_by = prefix + "remove";
      if (annotations.contains(prefix + "removed-node-name")) removed_by = prefix + "removed-node-name";
    }
  }

  [[nodiscard]] bool votes() const { return vote.is_true(); }

  std::string name;
  node_condition vote;
  node_condition ready;
  bool is_being_deleted;
  std::string removal_asked_by;  ///< The annotation that asks k3s to remove the member, or empty.
  std::string removed_by;        ///< The annotation that k3s sets once it has done so, or empty.
};

/// Whether `value` is absent, or is a map of texts as labels and annotations are.
inline bool is_text_map(const json& value) {
  const auto is_text = [](const json& each) { return each.is_string(); };
  return value.is_null() || (value.is_object() && std::all_of(value.begin(), value.end(), is_text));
}

/// A Node whose labels or annotations cannot be read may be a member, or be leaving, so it spoils the list.
inline bool is_whole_node_list(const json& list) {
  const auto is_node = [](const json& node) {
    const json& metadata = member(node, "metadata");
    const json& conditions = member(member(node, "status"), "conditions");
    return !text_member(metadata, "name").empty() && is_text_map(member(metadata, "labels")) &&
           is_text_map(member(metadata, "annotations")) && (conditions.is_null() || conditions.is_array());
  };
  const json& items = member(list, "items");
  return items.is_array() && std::all_of(items.begin(), items.end(), is_node) &&
         text_member(member(list, "metadata"), "continue").empty();
}

struct voter_state {
  std::vector<std::string> voters;      ///< Sorted.
  std::optional<wall_time> changed_at;  ///< None until a change has been seen.
};

inline std::string encode_voter_state(const voter_state& state) {
  return to_text({{"version", 1},
                  {"voters", state.voters},
                  {"changed_at", state.changed_at ? json(format_timestamp(*state.changed_at)) : json()}});
}

/// Every member is required, so that a damaged state is never taken for a settled one.
inline std::optional<voter_state> decode_voter_state(std::string_view text) {
  json stored;
  if (parse_object(text, stored) || member(stored, "version") != json(1)) return std::nullopt;
  if (!member(stored, "voters").is_array() || !stored.contains("changed_at")) return std::nullopt;
  voter_state state{{}, parse_timestamp(text_member(stored, "changed_at"))};
  if (!state.changed_at && !member(stored, "changed_at").is_null()) return std::nullopt;
  for (const json& name : member(stored, "voters")) {
    if (!name.is_string()) return std::nullopt;
    state.voters.push_back(name.get_ref<const std::string&>());
  }
  std::sort(state.voters.begin(), state.voters.end());
  return state;
}

}  // namespace tenure::detail::kube
