#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <limits>
#include <optional>
#include <set>
#include <string>
#include <utility>

#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/spread/detail/membership.hpp>

namespace tenure::detail::kube {

/// How one spread group's members are written as Leases. docs/formats.md describes the format.
class member_format {
 public:
  explicit member_format(std::string group) : group_{std::move(group)}, prefix_{group_ + "-member-"} {}

  [[nodiscard]] std::string selector() const { return label + ('=' + group_); }
  [[nodiscard]] std::string name_of(const std::string& id) const { return prefix_ + id; }

  /// Empty if the Lease is not named as a member's.
  [[nodiscard]] std::string id_of(const json& lease) const {
    const auto name = text_member(member(lease, "metadata"), "name");
    return name.starts_with(prefix_) ? name.substr(prefix_.size()) : std::string{};
  }

  /// Serves to create the Lease, and as a merge patch.
  [[nodiscard]] json encode(const spreading::member& self, wall_time now) const {
    const json offer{{"version", 1}, {"leads", self.leads}, {"standsBy", self.stands_by}, {"shuns", self.shuns}};
    json lease{{"apiVersion", "coordination.k8s.io/v1"}, {"kind", "Lease"}};
    lease["metadata"]["name"] = name_of(self.id);
    lease["metadata"]["labels"][label] = group_;
    lease["metadata"]["annotations"][annotation] = to_text(offer);
    lease["spec"]["holderIdentity"] = self.identity;
    lease["spec"]["leaseDurationSeconds"] = self.lease_duration.count();
    lease["spec"]["renewTime"] = format_timestamp(now);
    return lease;
  }

  /// Nothing for a Lease that is not a member's, or is of another version.
  [[nodiscard]] std::optional<spreading::member_seen> decode(const json& lease) const {
    const json& metadata = member(lease, "metadata");
    const json& spec = member(lease, "spec");
    const json& seconds = member(spec, "leaseDurationSeconds");
    auto version = store_version::parse(text_member(metadata, "resourceVersion"));
    spreading::member value{id_of(lease), text_member(spec, "holderIdentity")};
    json offer;
    const bool readable = version && !value.id.empty() && seconds.is_number_integer() && seconds > 0 &&
                          seconds <= std::numeric_limits<std::int32_t>::max() &&
                          !parse_object(text_member(member(metadata, "annotations"), annotation), offer) &&
                          offer["version"] == 1 && read(offer["leads"], value.leads) &&
                          read(offer["standsBy"], value.stands_by) && read(offer["shuns"], value.shuns);
    if (!readable) return std::nullopt;
    value.lease_duration = std::chrono::seconds{seconds.get<std::int32_t>()};
    return spreading::member_seen{std::move(value), std::move(*version)};
  }

 private:
  static constexpr const char* label = "tenure/spread";
  static constexpr const char* annotation = "tenure/member";

  static bool read(const json& list, std::set<std::string>& names) {
    const auto is_text = [](const json& item) { return item.is_string(); };
    if (!list.is_array() || !std::all_of(list.begin(), list.end(), is_text)) return false;
    list.get_to(names);
    return true;
  }

  std::string group_;
  std::string prefix_;
};

}  // namespace tenure::detail::kube
