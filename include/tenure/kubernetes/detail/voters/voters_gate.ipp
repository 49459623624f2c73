#pragma once

#include <stdexcept>
#include <string>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/voters/voter_documents.hpp>
#include <tenure/kubernetes/detail/voters/voter_stores.hpp>
#include <tenure/kubernetes/voters_gate.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/text.hpp>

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
