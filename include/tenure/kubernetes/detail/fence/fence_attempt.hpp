#pragma once

#include <algorithm>
#include <chrono>
#include <map>
#include <optional>
#include <set>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/detail/term/access.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>
#include <tenure/kubernetes/detail/fence/fence_names.hpp>
#include <tenure/kubernetes/detail/fence/ledger.hpp>
#include <tenure/term.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// The headers that make a request one of the term `entry`.
inline std::vector<std::string> term_headers(const fence_names& names, std::string_view entry) {
  return {"Impersonate-User: " + names.user(),
          "Impersonate-Extra-" + std::string{term_extra} + ": " + std::string{entry}};
}

/// Whether it is a 403 whose message holds `words`.
inline bool is_forbidden_with(const kubernetes::response& reply, const std::string& words) {
  return reply.status == 403 && text_member(reply.body, "message").find(words) != std::string::npos;
}

/// Whether an admission policy refused it, with a message that begins with `mark`.
inline bool is_denied_with(const kubernetes::response& reply, std::string_view mark) {
  return is_forbidden_with(reply, "denied request: " + std::string{mark});
}

inline bool is_refused_by_policy(const kubernetes::response& reply) { return is_denied_with(reply, refusal_mark); }

/// Why terms did not pass a fence.
struct fence_fault {
  failure error;
  bool is_installation = false;  ///< If it lasts, only an administrator can cure it.
};

/// One try at taking a batch of terms through a fence: it enters them in the ledger, and then checks that the server
/// admits them and refuses others, which is the barrier. Each member blocks the calling thread.
class fence_attempt {
 public:
  using outcome = std::optional<fence_fault>;

  fence_attempt(kubernetes::client api, std::stop_token stop, std::chrono::steady_clock::time_point deadline,
                duration request_limit)
      : api_{std::move(api)}, stop_{std::move(stop)}, deadline_{deadline}, request_limit_{request_limit} {}

  /// Sets `names` to those of the account that the server takes us for.
  [[nodiscard]] outcome identify(std::optional<fence_names>& names) const {
    const auto reply = send({.verb = "create",
                             .target = {"authentication.k8s.io/v1", "selfsubjectreviews"},
                             .body = R"({"apiVersion":"authentication.k8s.io/v1","kind":"SelfSubjectReview"})"});
    if (!reply) return is_lasting(reply) ? unless_too_old(reply.error->message) : fence_fault{*reply.error};
    const auto user = text_member(member(member(reply.body, "status"), "userInfo"), "username");
    names = fence_names::of_user(user);
    if (names) return std::nullopt;
    return misinstalled("this process runs as " + in_quotes(user) +
                        "; run it as a ServiceAccount, or without the fence");
  }

  /// Without a fault, each of the terms has passed, or is no longer valid.
  [[nodiscard]] outcome pass(const fence_names& names, const std::vector<term>& terms) const {
    const auto role = send({.verb = "get", .target = roles(names), .name = names.ledger()});
    if (!role) return explain(names, role);
    ledger book{role.body};
    if (book.admits_everything()) {
      return misinstalled("the ledger admits every term, since it has a rule without resourceNames; empty it with: " +
                          wipe_command(names));
    }

    // The terms are checked after the read, and the write is conditional on the read. So a term that is frozen in
    // between cannot enter after a later one has, even if that one's entry has been wiped.
    std::vector<ledger_entry> entries;
    bool has_changed = false;
    for (const term& one : terms) {
      auto entry = ledger_entry::of(one.lease(), one.token());
      if (const auto present = book.token_of(entry.lease); present > entry.token)
        access::state(one)->revoke(deposed_by(present, names));
      if (!one.valid()) continue;
      if (book.enter(entry)) has_changed = true;
      entries.push_back(std::move(entry));
    }
    if (entries.empty()) return std::nullopt;
    if (has_changed) {
      if (book.needs_sweep()) sweep(book);
      const auto stored = send(patch_of_ledger(names, to_text(book.patch())));
      if (!stored) return explain(names, stored);
    }
    return barrier(names, entries.size() == 1 ? entries.front() : book.newest());
  }

 private:
  /// What one sweep has learnt of the Leases that exist.
  struct census {
    std::chrono::steady_clock::time_point deadline;
    std::map<std::string, std::optional<std::set<std::string>>> names{};  ///< By namespace. Nothing if the list failed.
  };

  static kubernetes::resource roles(const fence_names& names) {
    return {"rbac.authorization.k8s.io/v1", "roles", names.namespace_name};
  }

  static api_request patch_of_ledger(const fence_names& names, std::string body) {
    return {.verb = "patch",
            .target = roles(names),
            .name = names.ledger(),
            .content_type = "application/merge-patch+json",
            .body = std::move(body)};
  }

  static std::string wipe_command(const fence_names& names) {
    return "kubectl patch role " + names.ledger() + " --namespace " + names.namespace_name +
           R"( --type merge --patch '{"rules":null}')";
  }

  static std::string deposed_by(const fencing_token& later, const fence_names& names) {
    return "the later term " + later.to_string() +
           " has passed the fence; if there is no such term, the ledger came from another cluster, so empty it with: " +
           wipe_command(names);
  }

  static fence_fault misinstalled(std::string message) { return {{errc::rejected, std::move(message), false}, true}; }

  static std::string install_advice(const fence_names& names) {
    return "; have the cluster's administrator run: " + names.install_command();
  }

  /// Whether the server refused the request for a reason other than load or a race.
  static bool is_lasting(const kubernetes::response& reply) {
    return (reply.error->code == errc::forbidden || reply.error->code == errc::rejected) && !reply.conflict();
  }

  [[nodiscard]] backend& server() const { return *client_access::backend_of(api_); }

  [[nodiscard]] std::chrono::steady_clock::time_point request_deadline() const {
    return std::min(deadline_, deadline_in(request_limit_));
  }

  [[nodiscard]] kubernetes::response send(api_request request) const {
    request.stop = stop_;
    request.deadline = request_deadline();
    return server().send(request);
  }

  /// A dry run on the ledger, which the policy judges as a write of the term `entry`.
  [[nodiscard]] kubernetes::response probe(const fence_names& names, std::string_view entry) const {
    auto request = patch_of_ledger(names, "{}");
    request.query["dryRun"] = "All";
    request.headers = term_headers(names, entry);
    return send(std::move(request));
  }

  /// Waits for the policy's own word that it admits `entry`, and not every term.
  [[nodiscard]] outcome barrier(const fence_names& names, const ledger_entry& entry) const {
    constexpr std::chrono::milliseconds longest_pause{64};
    auto reply = probe(names, entry.text());
    // The server's cache of the ledger is usually a millisecond behind.
    for (std::chrono::milliseconds pause{1}; is_refused_by_policy(reply) && pause <= longest_pause; pause *= 2) {
      server().pause(pause, stop_);
      reply = probe(names, entry.text());
    }
    if (is_denied_with(reply, barrier_mark)) return std::nullopt;
    if (reply) return why_unchecked(names);
    if (!is_refused_by_policy(reply)) return explain(names, reply);
    return fence_fault{{errc::unavailable,
                        "the server does not admit the term, though the ledger has it; unless the server lags, the "
                        "RoleBinding " +
                            in_quotes(names.ledger()) + " is missing" + install_advice(names),
                        false}};
  }

  /// A probe has succeeded, which a fence that is in force never lets it do.
  [[nodiscard]] fence_fault why_unchecked(const fence_names& names) const {
    const auto of_no_term = probe(names, no_term);
    if (of_no_term) {
      return unless_too_old("the policy " + in_quotes(names.policy()) + " is not in force" + install_advice(names));
    }
    if (!is_refused_by_policy(of_no_term)) return explain(names, of_no_term);
    return misinstalled("the ledger admits every term, since something else lets " +
                        in_quotes(fence_names{names.namespace_name, names.ledger()}.user()) +
                        " hold them; remove the binding that grants every right to that account or to all "
                        "ServiceAccounts, and have the API server authorize with RBAC");
  }

  /// If the entering term's own Lease seems gone, the Leases are kept in another store, and nothing can be told.
  void sweep(ledger& book) const {
    census leases{request_deadline()};
    const bool can_tell = !is_gone(book.newest().lease, leases);
    book.sweep([&](const std::string& lease) { return can_tell && is_gone(lease, leases); });
  }

  /// Asks with the rights that an elector has. False if it cannot tell. A Lease that this account may not read counts
  /// as gone, since it cannot lead under it.
  [[nodiscard]] bool is_gone(std::string_view lease, census& known) const {
    const auto time_left = [&] { return known.deadline - std::chrono::steady_clock::now(); };
    const std::string namespace_name{take_field(lease, '/')};
    if (!is_name_part(namespace_name) || !is_dns_subdomain(lease) || time_left() <= duration::zero()) return false;
    const kubernetes::resource leases{"coordination.k8s.io/v1", "leases", namespace_name};
    const auto [listed, is_new] = known.names.try_emplace(namespace_name);
    if (is_new) listed->second = names_in(api_.list(leases, {}, {stop_, time_left()}));
    if (listed->second) return !listed->second->contains(std::string{lease});
    const auto reply = api_.get(leases, lease, {stop_, time_left()});
    return reply.not_found() || reply.status == 403;
  }

  static std::optional<std::set<std::string>> names_in(const kubernetes::response& list) {
    if (!list) return std::nullopt;
    std::set<std::string> names;
    for (const json& item : member(list.body, "items")) names.insert(metadata_text(item, "name"));
    return names;
  }

  [[nodiscard]] fence_fault explain(const fence_names& names, const kubernetes::response& reply) const {
    if (!is_lasting(reply)) return {*reply.error};
    const std::string what =
        reply.status == 404 ? "the ledger is missing: " : "it is not installed, or a right is missing: ";
    return unless_too_old(what + reply.error->message + install_advice(names));
  }

  /// The fault `message`, unless no installation could work on this server.
  [[nodiscard]] fence_fault unless_too_old(std::string message) const {
    const auto group = send({.verb = "get", .target = {"admissionregistration.k8s.io/v1"}});
    const json& kinds = member(group.body, "resources");
    const auto is_policy = [](const json& kind) { return text_member(kind, "name") == "validatingadmissionpolicies"; };
    if (!kinds.is_array() || std::any_of(kinds.begin(), kinds.end(), is_policy))
      return misinstalled(std::move(message));
    return misinstalled(
        "the API server is too old: it has no ValidatingAdmissionPolicy; upgrade to Kubernetes 1.30, or run without "
        "the fence");
  }

  kubernetes::client api_;
  std::stop_token stop_;
  std::chrono::steady_clock::time_point deadline_;
  duration request_limit_;
};

}  // namespace tenure::detail::kube
