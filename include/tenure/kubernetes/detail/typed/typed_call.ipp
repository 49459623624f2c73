#pragma once

#include <algorithm>
#include <exception>
#include <optional>
#include <stdexcept>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/exception.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/typed_controller.hpp>
#include <tenure/text.hpp>

// The part of a typed controller that knows no type.

namespace tenure::detail::kube {

inline constexpr const char* failure_condition = "ReconcileFailed";

/// Where in `before` the element at `index` of `after` was.
inline std::optional<std::size_t> earlier_place(const json& before, const json& after, std::size_t index) {
  const json& element = after[index];
  const auto place_of = [&](const json* found) {
    return found != nullptr ? std::optional{static_cast<std::size_t>(found - &before[0])} : std::nullopt;
  };
  if (index < before.size() && before[index] == element) return index;
  if (const auto same = std::find(before.begin(), before.end(), element); same != before.end()) return place_of(&*same);
  for (const char* key : {"name", "type"}) {
    if (element.contains(key)) return place_of(find_element(before, key, element[key]));
  }
  return before.size() == after.size() ? std::optional{index} : std::nullopt;
}

/// A failure that the object's owner should hear of. A stop is none, and nor is a conflict that has just begun.
inline bool is_worth_showing(const kubernetes::request& asked, const std::exception_ptr& error) {
  if (asked.term.finishing()) return false;
  try {
    std::rethrow_exception(error);
  } catch (const kubernetes::api_error& failed) {
    return !failed.reply().deposed() && (!failed.reply().conflict() || asked.failures() >= routine_failures);
  } catch (...) {
    return true;
  }
}

/// False if the object is gone, or is no longer this controller's.
inline bool has_status_to_keep(const kubernetes::request& asked) {
  return !asked.deleted() && !asked.left_selection() &&
         !(asked.being_deleted() && meta(asked.object, "finalizers").empty());
}

inline void write_observed(kubernetes::request& asked) {
  asked.object["status"]["observedGeneration"] = generation_of(asked.object);
  try {
    asked.write_status();
  } catch (const kubernetes::api_error& failed) {
    if (!failed.reply().not_found()) throw;
  }
}

/// With the reconciler's edits of the status if the server takes them, and else without. False if it takes neither.
inline bool show_failure(kubernetes::request& asked, const kubernetes::condition& failed, const json& unedited) {
  for (const json& status : {member(asked.object, "status"), unedited}) {
    try {
      asked.object["status"] = status;
      kubernetes::set_condition(asked.object, failed);
      write_observed(asked);
      return true;
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call's own error is reported.
    }
  }
  return false;
}

TENURE_INLINE std::int64_t generation_of(const json& object) {
  const json& counted = meta(object, "generation");
  return counted.is_number_integer() ? counted.get<std::int64_t>() : 0;
}

TENURE_INLINE json with_edits(json stored, const json& before, const json& after) {
  if (after.is_object() && stored.is_object()) {
    for (auto next = before.begin(); before.is_object() && next != before.end(); ++next) {
      if (!after.contains(next.key())) stored.erase(next.key());
    }
    for (const auto& [name, value] : after.get_ref<const json::object_t&>()) {
      stored[name] = with_edits(std::move(stored[name]), member(before, name), value);
    }
    return stored;
  }
  if (before == after && !stored.is_null()) return stored;
  if (!after.is_array() || !stored.is_array() || !before.is_array() || stored.size() != before.size()) return after;
  json merged = json::array();
  for (std::size_t index = 0; index < after.size(); ++index) {
    const auto earlier = earlier_place(before, after, index);
    merged.push_back(earlier ? with_edits(stored[*earlier], before[*earlier], after[index]) : after[index]);
  }
  return merged;
}

TENURE_INLINE void prepare_typed(const kubernetes::resource& kind, const kubernetes::resource& selected,
                                 kubernetes::controller_options& options) {
  if (selected.api_version != kind.api_version || selected.plural != kind.plural || selected.metadata_only) {
    throw settings_error{"a controller for " + in_quotes(kind.plural) + " must select those, whole, and not " +
                         in_quotes(selected.plural)};
  }
  options.rights.push_back(
      {{"v1", "events", kind.cluster_scoped ? "default" : selected.namespace_name}, {"create", "patch"}});
}

TENURE_INLINE kubernetes::result make_typed_call(kubernetes::request& asked, const kubernetes::object_events& events,
                                                 const std::string& flaw,
                                                 const std::function<kubernetes::result()>& reconcile,
                                                 const std::function<void()>& merge_status) {
  const bool is_refused = !flaw.empty() && !asked.being_deleted() && !asked.left_selection();
  std::optional<json> unedited;
  try {
    if (is_refused) throw kubernetes::lasting_error{flaw};
    const auto answer = reconcile();
    if (!has_status_to_keep(asked)) return answer;
    unedited = member(asked.object, "status");
    merge_status();
    kubernetes::remove_condition(asked.object, failure_condition);
    write_observed(asked);
    return answer;
  } catch (...) {
    const auto error = std::current_exception();
    if (!has_status_to_keep(asked)) throw;
    try {
      if (!unedited) {
        unedited = member(asked.object, "status");
        merge_status();
        if (!is_worth_showing(asked, error)) asked.write_status();
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): the call's own error is reported.
    }
    if (!is_worth_showing(asked, error)) throw;
    const kubernetes::condition failed{failure_condition, true, is_refused ? "InvalidSpec" : "ReconcileError",
                                       describe(error)};
    const bool is_shown = show_failure(asked, failed, unedited.value());
    events.warning(asked.object, failed.reason, failed.message);
    if (!is_shown) throw std::runtime_error{failed.message};  // Even a lasting error must come again, to be shown.
    throw;
  }
}

}  // namespace tenure::detail::kube
