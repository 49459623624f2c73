#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <string>
#include <string_view>
#include <variant>

#include <tenure/etcd/detail/http_transport.hpp>
#include <tenure/etcd/detail/key_stream.hpp>
#include <tenure/etcd/detail/stored_key.hpp>
#include <tenure/kubernetes/detail/api/status.hpp>
#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/fence/ledger.hpp>
#include <tenure/kubernetes/detail/lease/lease_document.hpp>
#include <tenure/kubernetes/detail/members/member_document.hpp>
#include <tenure/kubernetes/detail/voters/voter_documents.hpp>
#include <tenure/kubernetes/voters.hpp>

#include "text_targets.hpp"

// The decoders of what servers send. Nothing here sends a request.
namespace fuzz {

namespace kube = detail::kube;
using kube::json;

/// A renewal keeps the record and all that is around it.
inline bool renews(const json& object) {
  tenure::snapshot found;
  kube::lease_envelope around;
  if (kube::decode_lease(object, found, around) || !has_writable_times(found.value)) return false;
  const auto written = kube::encode_lease(around, &found.version, found.value);
  json sent;
  require(!kube::parse_object(written, sent));
  tenure::snapshot again;
  kube::lease_envelope around_again;
  require(!kube::decode_lease(sent, again, around_again) && again == found);
  require(kube::version_finder::in(written) == found.version);

  const auto keeps = [](const json& before, const json& after, std::initializer_list<std::string_view> but) {
    if (!before.is_object()) return;
    for (const auto& [name, value] : before.get_ref<const json::object_t&>()) {
      require(std::ranges::count(but, name) != 0 || kube::member(after, name) == value);
    }
  };
  const json& metadata = kube::member(object, "metadata");
  keeps(object, sent, {"metadata", "spec"});
  keeps(metadata, sent["metadata"], {"annotations", "managedFields"});
  keeps(kube::member(metadata, "annotations"), sent["metadata"]["annotations"],
        {"tenure/note", "tenure/handover", "tenure/shards", "tenure/heartbeat"});
  keeps(kube::member(object, "spec"), sent["spec"],
        {"holderIdentity", "leaseDurationSeconds", "acquireTime", "renewTime", "leaseTransitions"});
  return true;
}

inline bool lease(std::string_view input) {
  static_cast<void>(kube::version_finder::in(input));
  json object;
  if (kube::parse_object(input, object)) return false;
  require(object == json::parse(input));
  return renews(object);
}

inline bool watch_line(std::string_view input) {
  const kube::watch_line line{{"watch", "leases", "default", "x"}, input};
  if (line.fault) {
    require(is_printable(line.fault->message) && !line.fault->may_have_committed);
    return false;
  }
  require(line.object.is_object() && !line.expired && line.type != "ERROR");
  return renews(line.object);
}

/// A page's items are the same whether it is decoded whole or item by item, and taking any text apart is safe.
inline bool list_page(std::string_view input) {
  const kube::api_request request{.verb = "list", .target = {"v1", "pods"}};
  tenure::kubernetes::response page;
  if (kube::parse_page(request, input, page)) return false;
  for (const auto& each : page.unreadable) {
    require(!kube::metadata_text(each.object, "name").empty() && is_printable(each.error.message));
  }
  const json& items = kube::member(page.body, "items");
  if (!items.is_array()) return false;
  const auto text = kube::to_text(page.body);
  require(kube::part_named(text, "items") == kube::to_text(items));
  std::vector<std::string> parts;
  kube::list_splitter{}.add(kube::to_text({{"items", items}}), [&](std::string_view item) {
    parts.emplace_back(item);
    return true;
  });
  require(parts.size() == items.size());
  for (std::size_t i = 0; i < parts.size(); ++i) require(parts[i] == kube::to_text(items[i]));
  return true;
}

/// The body of a refusal, from the API server or from etcd.
inline bool error_reply(std::string_view input) {
  const std::string token = "secret-012345678";
  const detail::http::route via{.server = {"https", "", "api.invalid", "6443"}, .identity = {.bearer_token = token}};
  const detail::http::response reply{.status = 300 + number_in<std::uint16_t>(input) % 300, .body = input, .via = &via};
  const auto fault = kube::explain({"update", "leases", "default", "x"}, reply);
  require(is_printable(fault.message) && fault.message.size() < 5000);
  require(fault.message.find(token) == std::string::npos);
  const auto etcd_fault = detail::etcd::read_answer(reply, token).fault;
  require(etcd_fault && is_printable(etcd_fault->message) && etcd_fault->message.size() < 1500);
  require(etcd_fault->message.find(token) == std::string::npos);
  require(reply.status < 500 || fault.may_have_committed);
  require(reply.status < 500 || etcd_fault->may_have_committed || etcd_fault->code == tenure::errc::unauthenticated);
  return kube::says_no_lease({.status = 404, .body = input});
}

inline bool etcd_reply(std::string_view input) {
  namespace etcd = detail::etcd;
  static const auto way = std::make_shared<etcd::gateway>(
      std::make_unique<etcd::http_transport>(tenure::etcd::connect_options{.endpoints = {"http://127.0.0.1:1"}}));
  const auto decode = [](std::string_view text) {
    return etcd::decode_reply<tenure::read_result>(etcd::parse_reply(text), [](const json& range) {
      std::string other_lines;
      return etcd::stored_key{way, "key"}.decode_pair(range.at("kvs").at(0), other_lines);
    });
  };
  // As a value, the input means what it means in a lock file.
  const auto stored = detail::decode_record(input, "the text");
  const auto sent = decode(R"({"kvs":[{"mod_revision":"7","value":)" + etcd::bytes_text(input) + "}]}");
  const auto* text = std::get_if<detail::record_text>(&stored);
  require(text != nullptr ? std::get<tenure::snapshot>(sent) == tenure::snapshot{text->value, tenure::store_version{7}}
                          : std::holds_alternative<tenure::failure>(sent));

  const auto result = decode(input);
  if (const auto* fault = std::get_if<tenure::failure>(&result)) {
    require(fault->code == tenure::errc::corrupt && is_printable(fault->message));
    return false;
  }
  require(std::get<tenure::snapshot>(result).version.to_integer().has_value());
  return true;
}

/// A server that gives one reply to everything. It also serves as the one line of a watch.
struct repeating_server final : detail::etcd::transport {
  [[nodiscard]] std::size_t member_count() const noexcept override { return 1; }
  [[nodiscard]] detail::etcd::time_point deadline_in(tenure::duration limit) const noexcept override {
    return detail::etcd::time_point{limit};
  }
  void submit(std::size_t /*member*/, std::shared_ptr<detail::http::exchange> next) override {
    require(detail::http::fits_header(next->authorization) && ++requests < 20);
    if (next->on_line) next->on_line(body);
    next->on_done({.status = body.find("\"code\"") == std::string_view::npos ? 200 : 400, .body = body, .via = &route});
  }
  void cancel(std::size_t /*member*/, detail::http::exchange& /*stream*/) noexcept override {}

  std::string_view body;
  detail::http::route route;
  int requests = 0;
};

/// A login, a read and a watch always come to an end, with one failure.
inline bool etcd_session(std::string_view input) {
  namespace etcd = detail::etcd;
  auto server = std::make_unique<repeating_server>();
  server->body = input;
  const auto members = std::make_shared<etcd::gateway>(std::move(server), etcd::account{"user", "password"});
  int states = 0;
  int failures = 0;
  const tenure::watch_sink sink{[&](const tenure::read_result& result) {
    const auto* fault = std::get_if<tenure::failure>(&result);
    ++(fault != nullptr ? failures : states);
    require(fault == nullptr || is_printable(fault->message));
  }};
  const auto stream = etcd::key_stream::open(std::make_shared<etcd::stored_key>(members, "key"), sink);
  require(failures == 1);
  return states > 0;
}

inline bool member_lease(std::string_view input) {
  const kube::member_format format{"shop"};
  json object;
  if (kube::parse_object(input, object)) return false;
  object["metadata"] = kube::member(object, "metadata").is_object() ? object["metadata"] : json::object();
  object["metadata"]["resourceVersion"] = "1";
  const auto seen = format.decode(object);
  if (!seen) return false;
  require(seen->value.lease_duration.count() > 0);
  auto written = format.encode(seen->value, {});
  written["metadata"]["resourceVersion"] = "2";
  require(format.decode(written).value().value == seen->value);
  return true;
}

/// A term that enters the fence's ledger stands last in what is stored, and the entry before it keeps its token.
inline bool ledger(std::string_view input) {
  json role;
  if (kube::parse_object(input, role)) return false;
  kube::ledger read{role};
  const auto newest = read.newest();
  const kube::ledger_entry entering{newest.lease + "/next", tenure::fencing_token::parse("7").value()};
  if (!read.enter(entering)) return false;
  const kube::ledger stored{read.patch()};
  require(stored.newest().text() == entering.text() && !stored.admits_everything());
  require(stored.token_of(newest.lease) == newest.token);
  return !read.admits_everything() && !newest.lease.empty();
}

/// The gate is clear only for what is plainly so.
inline bool nodes(std::string_view input) {
  json list;
  if (kube::parse_object(input, list)) return false;
  const auto judged = tenure::kubernetes::judge_voters(list, {.target = 1}, {.kept = true}, {});
  require(std::ranges::is_sorted(judged.voters) && (judged.is_clear() || !judged.blocks.empty()));
  for (const auto& block : judged.blocks) require(is_printable(block.message));
  if (judged.state) require(kube::decode_voter_state(*judged.state).value().voters == judged.voters);
  if (!judged.is_clear()) return false;

  require(judged.voters.size() == 1);
  for (json& node : list["items"]) {
    const bool is_member = node["metadata"]["labels"]["node-role.kubernetes.io/etcd"] == "true";
    if (!is_member) continue;
    require(node["metadata"]["name"] == judged.voters.front());
    require(node["metadata"]["deletionTimestamp"].is_null());
    require(!node["metadata"]["annotations"].contains("etcd.k3s.cattle.io/removed-node-name"));
    for (const char* type : {"EtcdIsVoter", "Ready"}) {
      const auto holds = [&](const json& condition) {
        return kube::member(condition, "type") == type && kube::member(condition, "status") == "True";
      };
      const json& conditions = node["status"]["conditions"];
      require(std::any_of(conditions.begin(), conditions.end(), holds));
    }
  }
  return true;
}

inline bool voter_state(std::string_view input) {
  const auto state = kube::decode_voter_state(input);
  static const json two_voters = [] {
    auto node = json::parse(R"({"metadata":{"name":"a","labels":{"node-role.kubernetes.io/etcd":"true"}},"status":
        {"conditions":[{"type":"Ready","status":"True"},{"type":"EtcdIsVoter","status":"True"}]}})");
    json list{{"items", {node, node}}};
    list["items"][1]["metadata"]["name"] = "b";
    return list;
  }();
  const auto judged = tenure::kubernetes::judge_voters(two_voters, {.target = 2}, {true, std::string{input}}, {});
  // A damaged state, or one of other voters, never lets a change through.
  require((state && state->voters == judged.voters) || !judged.blocks.empty());
  require(judged.state.has_value() == state.has_value());
  if (!state || !is_writable(state->changed_at)) return false;
  const auto again = kube::decode_voter_state(kube::encode_voter_state(*state)).value();
  require(again.voters == state->voters && again.changed_at == state->changed_at);
  return true;
}

}  // namespace fuzz
