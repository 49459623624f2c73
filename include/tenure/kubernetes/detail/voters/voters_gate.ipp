#pragma once

#include <stdexcept>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/staged_file.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/voters/voter_documents.hpp>
#include <tenure/kubernetes/voters_gate.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

// Where the voter gate keeps its state. Each store has two members, which throw std::runtime_error if they fail:
//
//     std::optional<std::string> load();   // none if there is no state yet
//     bool exchange(expected, next);       // false if another pass has saved since `expected` was loaded
namespace tenure::detail::kube {

class voter_state_file {
 public:
  explicit voter_state_file(const std::filesystem::path& path) : path_{std::filesystem::absolute(path)} {}

  [[nodiscard]] std::string name() const { return "the state file " + in_quotes(path_); }

  [[nodiscard]] std::optional<std::string> load() const { return content(file_place{path_}.open()); }

  [[nodiscard]] bool exchange(const std::optional<std::string>& expected, const std::string& next) const {
    const file_place place{path_};
    const staged_file staged{place, 0666};
    for (const auto& rival : staged.rivals()) staged.revoke(rival);
    const auto old = place.open();
    if (content(old) != expected || !staged.install(next + '\n', old)) return false;
    place.sync();
    return true;
  }

 private:
  static std::optional<std::string> content(const descriptor& file) {
    if (!file) return std::nullopt;
    auto text = file_place::read(file, mebibyte);
    if (text.ends_with('\n')) text.pop_back();
    return text;
  }

  std::string path_;
};

/// An annotation, which every holder's writes keep. Needs the same rights as holding the Lease.
class voter_state_lease {
 public:
  voter_state_lease(const kubernetes::cluster& in, std::string name, kubernetes::call_options call)
      : api_{in},
        leases_{"coordination.k8s.io/v1", "leases", in.default_namespace()},
        name_{std::move(name)},
        call_{std::move(call)} {}

  [[nodiscard]] std::string name() const { return "the state in the Lease " + in_quotes(name_); }

  [[nodiscard]] std::optional<std::string> load() const { return content(fetch()); }

  /// Reads again, so that a holder's renewals since `load` are no conflict.
  [[nodiscard]] bool exchange(const std::optional<std::string>& expected, const std::string& next) const {
    json lease = fetch();
    if (content(lease) != expected) return false;
    const bool exists = !lease.is_null();
    if (!exists) {
      lease = {{"apiVersion", leases_.api_version}, {"kind", "Lease"}};
      lease["metadata"]["name"] = name_;
      lease["spec"]["holderIdentity"] = "";
    }
    lease["metadata"]["annotations"][annotation] = next;
    const auto reply = exists ? api_.update(leases_, lease, call_) : api_.create(leases_, lease, call_);
    if (!reply && !reply.conflict()) throw std::runtime_error{reply.error->message};
    return !reply.conflict();
  }

 private:
  static constexpr const char* annotation = "tenure/voters";

  /// Null if it is absent.
  [[nodiscard]] json fetch() const {
    auto reply = api_.get(leases_, name_, call_);
    if (reply.not_found()) return nullptr;
    if (!reply) throw std::runtime_error{reply.error->message};
    const json& metadata = member(reply.body, "metadata");
    const json& annotations = member(metadata, "annotations");
    if (text_member(metadata, "resourceVersion").empty() || !(annotations.is_object() || annotations.is_null())) {
      throw std::runtime_error{"the reply is not a Lease"};
    }
    return std::move(reply.body);
  }

  static std::optional<std::string> content(const json& lease) {
    const json& annotations = member(member(lease, "metadata"), "annotations");
    return annotations.contains(annotation) ? std::optional{text_member(annotations, annotation)} : std::nullopt;
  }

  kubernetes::client api_;
  kubernetes::resource leases_;
  std::string name_;
  kubernetes::call_options call_;
};

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE voter_gate::voter_gate(cluster in, voter_gate_options options)
    : cluster_{std::move(in)}, options_{std::move(options)} {
  validate(options_.rules);
  if (options_.state_lease.empty()) return;
  if (!options_.state_file.empty()) throw settings_error{"give a state file or a state Lease, not both"};
  detail::kube::check_lease_name(options_.state_lease);
}

TENURE_INLINE voter_judgement voter_gate::judge(const voter_memory& memory, const call_options& call) const {
  const detail::kube::label_pair label{options_.rules.label};
  const auto listed = client{cluster_}.list(
      {"v1", "nodes"}, {.label_selector = label.key + '=' + label.value, .page_size = options_.page_size}, call);
  if (!listed) {
    return {.expected_voters = options_.rules.expected_voters(),
            .blocks = {{block_reason::unreadable, printable(listed.error->message)}}};
  }
  return judge_voters(listed.body, options_.rules, memory, detail::system_time());
}

/// The state is read before the Nodes, so that an older list never overwrites what a newer one showed.
template <class Store>
voter_judgement voter_gate::check_with(const Store& store, const call_options& call) const {
  constexpr int most_passes = 5;
  voter_judgement judged{.expected_voters = options_.rules.expected_voters()};
  std::string fault = "it keeps changing";
  try {
    for (int pass = 0; pass < most_passes; ++pass) {
      const voter_memory memory{true, store.load()};
      judged = judge(memory, call);
      if (!judged.state || judged.state == memory.state || store.exchange(memory.state, *judged.state)) return judged;
    }
  } catch (const std::runtime_error& error) {
    fault = error.what();
  }
  judged.blocks.push_back({block_reason::unreadable, printable("cannot use " + store.name() + ": " + fault)});
  return judged;
}

TENURE_INLINE voter_judgement voter_gate::check(const call_options& call) const {
  if (!options_.state_lease.empty()) {
    return check_with(detail::kube::voter_state_lease{cluster_, options_.state_lease, call}, call);
  }
  if (!options_.state_file.empty()) return check_with(detail::kube::voter_state_file{options_.state_file}, call);
  return judge({}, call);
}

}  // namespace tenure::kubernetes
