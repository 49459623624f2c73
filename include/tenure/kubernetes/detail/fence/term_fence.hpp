#pragma once

#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include <tenure/kubernetes/resource.hpp>
#include <tenure/term.hpp>

namespace tenure::detail::kube {

/// What a bound client needs of its term's fence. Thread-safe.
class term_fence {
 public:
  term_fence() = default;
  term_fence(const term_fence&) = delete;
  term_fence& operator=(const term_fence&) = delete;
  virtual ~term_fence() = default;

  /// Enters the term and waits until the server admits it, or says why not. Ends the term if it finds a later one.
  [[nodiscard]] virtual std::optional<failure> pass(const term& during, const std::stop_token& stop,
                                                    std::chrono::steady_clock::time_point deadline) = 0;

  /// Whether `pass` has ever succeeded.
  [[nodiscard]] virtual bool has_passed() const = 0;

  /// The headers that carry the term to the server, once it has passed.
  [[nodiscard]] virtual std::vector<std::string> headers() const = 0;

  /// Whether the server has been seen to check writes of this kind.
  [[nodiscard]] virtual bool covers(const kubernetes::resource& kind) const = 0;
  /// The headers of a write that the server refuses if it checks it at all.
  [[nodiscard]] virtual std::vector<std::string> probe_headers() const = 0;
  /// Takes the reply to such a write, and gives whether it was checked.
  virtual bool learn_cover(const kubernetes::resource& kind, const kubernetes::response& reply) = 0;
  /// Whether a write failed because of those headers.
  [[nodiscard]] virtual bool has_refused(const kubernetes::response& reply) const = 0;
};

}  // namespace tenure::detail::kube
