// `tenure list`.

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/etcd/listing.hpp>
#include <tenure/kubernetes/listing.hpp>
#include <tenure/steps/file_listing.hpp>
#include <tenure/text.hpp>

#include "cli/cluster.hpp"
#include "cli/etcd_flags.hpp"
#include "cli/lease_view.hpp"
#include "cli/output.hpp"
#include "cli/shared_flags.hpp"
#include "cli/table.hpp"
#include "cli/verbs.hpp"

namespace cli {
namespace k8s = tenure::kubernetes;
namespace steps = tenure::steps;
namespace {

constexpr const char* list_examples =
    R"(A holder is stale if it has not renewed for its lease duration. That is judged by this host's wall clock,
and is only advice. Exits with 0, also if some records are unreadable, or with 69 if the store cannot be listed.

Examples:
  tenure list --namespace shop
  tenure list --all-namespaces --selector team=payments -o json
  tenure list /elections/ --etcd https://10.0.0.1:2379
  tenure list --lock-folder /run/lock)";

/// Where to look. It must stay where it is from `add_to` until the line is parsed.
struct list_flags {
  std::string prefix{};
  std::string folder{};
  etcd_flags etcd{};
  k8s::connect_options cluster{};
  bool all_namespaces = false;
  std::string selector{};
  std::size_t page_size = k8s::listing_options{}.page_size;

  void add_to(command_line& line) {
    line.add_text(
        {.names = "PREFIX", .value = "", .help = "With --etcd: what the keys begin with", .may_be_empty = true},
        prefix);
    line.add_switch("-A,--all-namespaces", "The Leases of every namespace", all_namespaces);
    line.add_text({"-l,--selector", "LABELS", "Only the Leases that this label selector picks"}, selector);
    line.add_number({"--page-size", "N", "Leases or keys to a request; default 500"}, page_size);
    line.add_text({"--lock-folder", "FOLDER", "The lock files in this folder, in place of Leases"}, folder);
    add_cluster_flags(line, cluster);
    etcd.add_to(line);
  }

  [[nodiscard]] steps::listing read(const request_flags& requests) const {
    const auto limit = requests.request_limit();
    const auto keys = etcd.connect();
    if (keys && !folder.empty()) throw tenure::settings_error{"give --etcd or --lock-folder, not both"};
    if (!keys && !prefix.empty()) {
      throw tenure::settings_error{"a PREFIX needs --etcd; choose Leases with --namespace and --selector"};
    }
    if ((keys || !folder.empty()) && (all_namespaces || !selector.empty())) {
      throw tenure::settings_error{"--all-namespaces and --selector are only for Kubernetes Leases"};
    }
    if (keys || !folder.empty()) refuse_cluster_flags(cluster, keys ? "--etcd" : "--lock-folder");
    if (all_namespaces && !cluster.namespace_name.empty()) {
      throw tenure::settings_error{"give --all-namespaces or --namespace, not both"};
    }
    if (!folder.empty() && (requests.request_timeout || page_size != k8s::listing_options{}.page_size)) {
      throw tenure::settings_error{"--page-size and --request-timeout mean nothing with --lock-folder"};
    }
    if (keys) return tenure::etcd::list_keys(*keys, {prefix, page_size, limit});
    if (!folder.empty()) return steps::list_lock_files(folder);
    const auto connected = k8s::connect(cluster);
    connected.wait_for_credentials();
    return k8s::list_leases(k8s::client{connected},
                            {all_namespaces ? "" : connected.default_namespace(), selector, page_size, limit});
  }
};

/// In its two largest units, such as `3d4h`. Another host's clock may put `then` in the future.
std::string age_text(const std::optional<tenure::wall_time>& then, tenure::wall_time now) {
  if (!then) return "-";
  const auto passed = std::chrono::duration_cast<std::chrono::seconds>(now - *then).count();
  const auto seconds = passed < 0 ? -passed : passed;
  const auto minutes = seconds / 60;
  const auto hours = minutes / 60;
  const std::string sign = passed < 0 ? "-" : "";
  if (minutes == 0) return sign + std::to_string(seconds) + 's';
  if (hours == 0) return sign + std::to_string(minutes) + 'm' + std::to_string(seconds % 60) + 's';
  if (hours < 24) return sign + std::to_string(hours) + 'h' + std::to_string(minutes % 60) + 'm';
  return sign + std::to_string(hours / 24) + 'd' + std::to_string(hours % 24) + 'h';
}

std::vector<std::string> row_for(const steps::listed_lease& each, tenure::wall_time now) {
  const auto state = is_stale(each.status, now) ? "stale" : state_of(each.status);
  if (!each.status.lease) return {tenure::printable(each.name), state, "-", "-", "-", "-", ""};
  const tenure::record& seen = each.status.lease->value;
  const bool is_held = !seen.holder.empty();
  return {tenure::printable(each.name),
          state,
          is_held ? tenure::printable(seen.holder) : "-",
          is_held ? age_text(seen.acquire_time, now) : "-",
          age_text(seen.renew_time, now),
          std::to_string(seen.transitions),
          tenure::printable(note_of(each.status))};
}

/// Only the table goes to stdout, so that a script can cut it up.
void print_as_table(const steps::listing& found) {
  std::vector<std::vector<std::string>> rows{{"LEASE", "STATE", "HOLDER", "AGE", "RENEWED", "TRANSITIONS", "NOTE"}};
  for (const auto& each : found.leases) rows.push_back(row_for(each, found.began));
  if (std::ranges::any_of(found.leases, [](const auto& each) { return !deputy_of(each.status).empty(); })) {
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const auto deputy = i == 0 ? "DEPUTY" : tenure::printable(deputy_of(found.leases[i - 1].status));
      rows[i].insert(rows[i].end() - 1, deputy.empty() ? "-" : deputy);
    }
  }
  print_table(rows);
  for (const auto& each : found.leases) {
    if (each.status.error) complain(each.name, each.status);
  }
  if (std::ranges::any_of(found.leases, [&](const auto& each) { return is_stale(each.status, found.began); })) {
    complain({.message = std::string{"a stale holder has not renewed for its lease duration; "} + stale_caveat});
  }
}

/// Lease by Lease, since a document of them all would take many times the memory of its text.
void print_as_json(const steps::listing& found) {
  std::string items;
  for (const auto& each : found.leases) {
    if (!items.empty()) items += ',';
    items += json_text(status_as_json(each.name, each.status, found.began));
  }
  print(R"({"leases":[)" + items + "]}");
}

}  // namespace

int list(command_line& line) {
  list_flags where;
  request_flags requests;
  where.add_to(line);
  requests.add_to(line);
  line.parse(list_examples);

  const auto found = where.read(requests);
  if (found.error) {
    const auto& why = *found.error;
    if (requests.json) print_json({{"error", to_string(why.code)}, {"message", why.message}});
    if (!requests.json) complain({.kind = tenure::event_kind::error, .message = why.message, .error = why});
    return tenure::exit_codes::unavailable;
  }
  requests.json ? print_as_json(found) : print_as_table(found);
  if (!found.others.empty()) {
    complain({.message = "left out what is no lock: " + tenure::in_quotes(found.others.front()) +
                         (found.others.size() > 1 ? " and " + std::to_string(found.others.size() - 1) + " more" : "")});
  }
  return tenure::exit_codes::ok;
}

}  // namespace cli
