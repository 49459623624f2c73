#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/utf8.hpp>
#include <tenure/kubernetes/detail/typed/quantity_text.hpp>
#include <tenure/kubernetes/detail/typed/scalars.hpp>
#include <tenure/kubernetes/field_types.hpp>
#include <tenure/text.hpp>

namespace tenure::kubernetes {

TENURE_INLINE double quantity::value() const {
  if (const auto amount = detail::kube::value_of_quantity(text)) return *amount;
  throw std::invalid_argument{in_quotes(text) + " is not a quantity such as 500m or 2Gi"};
}

TENURE_INLINE bool conditions::set(const condition& wanted) {
  const condition next{wanted.type, wanted.status, detail::valid_text(wanted.reason, 1024),
                       detail::valid_text(wanted.message, detail::kube::longest_status_text)};
  const auto found = std::ranges::find(entries_, next.type, [](const entry& it) { return it.value.type; });
  entry& present = found != entries_.end() ? *found : entries_.emplace_back();
  if (!present.changed_at || present.value.status != next.status) {
    present.changed_at = std::chrono::floor<std::chrono::seconds>(std::chrono::system_clock::now());
  }
  present.was_set = true;
  return std::exchange(present.value, next) != next;
}

TENURE_INLINE std::optional<condition> conditions::find(std::string_view type) const {
  const auto found = std::ranges::find_if(entries_, [&](const entry& it) { return it.value.type == type; });
  return found != entries_.end() ? std::optional{found->value} : std::nullopt;
}

TENURE_INLINE bool conditions::remove(std::string_view type) {
  return std::erase_if(entries_, [&](const entry& it) { return it.value.type == type; }) > 0;
}

TENURE_INLINE void conditions::read(detail::kube::packed_value from, const detail::kube::place& at) {
  using detail::kube::packed_value;
  using detail::kube::place;
  if (!at.expect(from, packed_value::tag::array, "a list")) return;
  entries_.clear();
  from.for_each_element([&](packed_value one) {
    const place inside{at, entries_.size()};
    const auto text = [&](std::string_view name, bool is_required) {
      const bool is_text = (is_required || !one[name].is_null()) &&
                           place{inside, name}.expect(one[name], packed_value::tag::text, "a string");
      return std::string{is_text ? one[name].text().value() : ""};
    };
    entry next{{text("type", true), std::nullopt, text("reason", false), text("message", false)}};
    const auto status = text("status", true);
    if (status == "True" || status == "False") next.value.status = status == "True";
    if (!next.value.status && status != "Unknown")
      place{inside, "status"}.refuse("must be one of True, False, Unknown");
    if (find(next.value.type)) place{inside, "type"}.refuse("must be unique");
    if (const auto time = one["lastTransitionTime"]; !time.is_null())
      next.changed_at = read_timestamp(time, {inside, "lastTransitionTime"});
    if (const auto seen = one["observedGeneration"]; !seen.is_null()) {
      next.observed_generation = read_integer(seen, INT64_MIN, INT64_MAX, {inside, "observedGeneration"}).value_or(0);
    }
    entries_.push_back(std::move(next));
  });
}

TENURE_INLINE nlohmann::json conditions::write(std::int64_t generation) const {
  auto all = nlohmann::json::array();
  for (const auto& [value, changed_at, observed_generation, was_set] : entries_) {
    const char* const status = !value.status ? "Unknown" : *value.status ? "True" : "False";
    auto& one = all.emplace_back(
        nlohmann::json{{"type", value.type}, {"status", status}, {"reason", value.reason}, {"message", value.message}});
    if (changed_at) one["lastTransitionTime"] = detail::kube::timestamp_text(*changed_at);
    if (const auto seen = was_set ? generation : observed_generation; seen != 0) one["observedGeneration"] = seen;
  }
  return all;
}

}  // namespace tenure::kubernetes
