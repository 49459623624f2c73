#pragma once

#include <cstddef>
#include <cstdint>
#include <iomanip>
#include <mutex>
#include <set>
#include <sstream>
#include <string>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/kubernetes/detail/api/status.hpp>

namespace tenure::detail::kube {

/// Picks the texts of a server's `Warning` headers that have not come before. Thread-safe.
class server_warnings {
 public:
  /// As lines for the log.
  [[nodiscard]] std::vector<std::string> news_in(const action& asked, const http::response& reply) {
    std::vector<std::string> lines;
    for (const auto& header : reply.warnings) {
      // Each is `299 - "text"`, and a proxy may have joined several with commas.
      std::istringstream values{header};
      for (std::string code, agent, text; values >> code >> agent >> std::quoted(text); values.ignore()) {
        if (asked.writes_secret()) text = safe_phrases(text).append(rest_is_withheld);
        if (is_new(text))
          lines.push_back("asked to " + asked.describe() + ", the server warns: " + quoted_safely(text, reply.via));
      }
    }
    return lines;
  }

 private:
  bool is_new(const std::string& text) {
    constexpr std::size_t most_remembered = 4096;
    const std::lock_guard lock{mutex_};
    if (seen_.size() == most_remembered) seen_.clear();
    return seen_.insert(fnv1a(text)).second;
  }

  std::mutex mutex_;  // Guards `seen_`.
  std::set<std::uint64_t> seen_;
};

}  // namespace tenure::detail::kube
