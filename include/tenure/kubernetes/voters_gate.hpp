#pragma once

#include <cstddef>
#include <filesystem>
#include <string>

#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/voters.hpp>

namespace tenure::kubernetes {

/// How a `voter_gate` is set up. With neither `state_file` nor `state_lease`, the cooldown is unchecked.
struct voter_gate_options {
  voter_rules rules{};                 ///< What the cluster should look like.
  std::filesystem::path state_file{};  ///< Created on the first pass, and replaced whole.
  /// A Lease in the cluster's default namespace, created vacant if it is absent. The state is an annotation, so it
  /// survives a change of holder.
  std::string state_lease{};
  std::size_t page_size = 500;  ///< Nodes to a request; 0 for all in one.
};

/// Reads a cluster's Nodes, judges them, and keeps the state between passes. Thread-safe; passes may also overlap
/// with those of other processes. Needs the right to `list` Nodes.
class voter_gate {
 public:
  /// Sends nothing. Throws `settings_error`.
  voter_gate(cluster in, voter_gate_options options);

  /// One pass, which blocks. `call` applies to each of its calls. Whatever cannot be read or saved is a block.
  voter_judgement check(const call_options& call = {}) const;

 private:
  voter_judgement judge(const voter_memory& memory, const call_options& call) const;

  template <class Store>
  voter_judgement check_with(const Store& store, const call_options& call) const;

  cluster cluster_;
  voter_gate_options options_;
};

}  // namespace tenure::kubernetes

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/kubernetes/detail/voters/voters_gate.ipp>
#endif
