#include "cli/lease_view.hpp"

#include <string>

#include <tenure/election/duration_text.hpp>
#include <tenure/election/heartbeat.hpp>
#include <tenure/election/note.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/steps/holder.hpp>
#include <tenure/text.hpp>

namespace cli {

namespace steps = tenure::steps;
using nlohmann::json;
using tenure::format_timestamp;

std::string state_of(const steps::result& view) {
  if (!view.lease) return view.error ? "unreadable" : "absent";
  const auto kind = steps::kind_of_holder(view.lease->value);
  if (kind == steps::holder_kind::nobody) return "released";
  return kind == steps::holder_kind::reservation ? "reserved" : "held";
}

bool is_stale(const steps::result& view, tenure::wall_time now) {
  return view.lease && steps::is_stale(view.lease->value, now);
}

std::string note_of(const steps::result& view) { return view.lease ? tenure::note_of(view.lease->value) : ""; }

std::string deputy_of(const steps::result& view) { return view.lease ? tenure::deputy_of(view.lease->value) : ""; }

json step_as_json(const std::string& lease, const steps::result& step) {
  json object{{"lease", lease}, {"message", step.message}};
  if (step.token) object["token"] = step.token->to_string();
  if (step.error) object["error"] = to_string(step.error->code);
  if (!step.lease) return object;
  const tenure::record& seen = step.lease->value;
  object["holder"] = seen.holder;
  object["lease_duration_seconds"] = seen.lease_duration.count();
  object["transitions"] = seen.transitions;
  object["acquire_time"] = seen.acquire_time ? json(format_timestamp(*seen.acquire_time)) : json();
  object["renew_time"] = seen.renew_time ? json(format_timestamp(*seen.renew_time)) : json();
  return object;
}

json status_as_json(const std::string& lease, const steps::result& view, tenure::wall_time now) {
  auto object = step_as_json(lease, view);
  object["state"] = state_of(view);
  object["stale"] = is_stale(view, now);
  object["note"] = note_of(view);
  if (const auto deputy = deputy_of(view); !deputy.empty()) object["deputy"] = deputy;
  if (!view.error) object.emplace("holder", "");
  return object;
}

std::string status_as_text(const std::string& lease, const steps::result& view, tenure::wall_time now) {
  std::string line = tenure::printable(lease) + ": " + view.message;
  if (!view.lease || view.lease->value.holder.empty()) return line;
  const tenure::record& seen = view.lease->value;
  if (seen.acquire_time) line += ", since " + format_timestamp(*seen.acquire_time);
  if (seen.renew_time) line += ", renewed " + format_timestamp(*seen.renew_time);
  if (seen.lease_duration.count() > 0) line += ", for " + tenure::format_duration(seen.lease_duration);
  if (is_stale(view, now)) line += std::string{", stale ("} + stale_caveat + ')';
  if (const auto deputy = deputy_of(view); !deputy.empty()) line += ", deputy " + tenure::in_quotes(deputy);
  if (const auto note = note_of(view); !note.empty()) line += ", note " + tenure::in_quotes(note);
  return line;
}

}  // namespace cli
