#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/fence/fence_gate.hpp>
#include <tenure/kubernetes/detail/fence/term_fence.hpp>

namespace tenure::detail::kube {

/// What a term keeps of its fence, for the clients that are bound to it.
class fenced_term final : public term_fence {
 public:
  fenced_term(std::shared_ptr<fence_gate> gate, const term& of)
      : gate_{std::move(gate)}, header_{term_header(ledger_entry::of(of.lease(), of.token()).text())} {}

  [[nodiscard]] std::optional<failure> pass(const term& during, const std::stop_token& stop,
                                            std::chrono::steady_clock::time_point deadline) override {
    auto fault = gate_->pass(during, stop, deadline);
    if (!fault && during.valid()) has_passed_ = true;
    return fault;
  }

  [[nodiscard]] bool has_passed() const override { return has_passed_; }

  [[nodiscard]] std::vector<std::string> headers() const override {
    return {user_header(gate_->names().value_or(fence_names{})), header_};
  }

  [[nodiscard]] bool covers(const kubernetes::resource& kind) const override { return gate_->covers(kind); }

  [[nodiscard]] std::vector<std::string> probe_headers() const override {
    return {user_header(gate_->names().value_or(fence_names{})), term_header(no_term)};
  }

  bool learn_cover(const kubernetes::resource& kind, const kubernetes::response& reply) override {
    if (is_refused_by_policy(reply)) gate_->note_cover(kind);
    return is_refused_by_policy(reply);
  }

  /// A server that has just started refuses to impersonate until it has read its roles.
  [[nodiscard]] bool has_refused(const kubernetes::response& reply) const override {
    return is_refused_by_policy(reply) || is_forbidden_with(reply, " cannot impersonate ");
  }

 private:
  std::shared_ptr<fence_gate> gate_;
  std::string header_;
  std::atomic<bool> has_passed_{false};
};

}  // namespace tenure::detail::kube
