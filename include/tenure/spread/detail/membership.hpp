#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <string_view>
#include <variant>

#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/election/store_version.hpp>

namespace tenure::detail::spreading {

/// What one replica tells its spread group.
struct member {
  std::string id{};                       ///< From `member_id`.
  std::string identity{};                 ///< For people to read.
  std::chrono::seconds lease_duration{};  ///< It counts as dead when its record has not changed for this long.
  std::set<std::string> leads{};
  std::set<std::string> stands_by{};  ///< The other leases that it could run now.
  std::set<std::string> shuns{};      ///< The ids of members that did not come for a lease that it gave up for them.

  [[nodiscard]] bool runs(const std::string& lease) const { return leads.contains(lease) || stands_by.contains(lease); }

  friend bool operator==(const member&, const member&) = default;
};

/// By id.
using member_map = std::map<std::string, member>;

/// For each lease, the id of the member that should lead it.
using assignment = std::map<std::string, std::string>;

/// A DNS label: the start of any identity, and the nonce, which keeps apart processes that were given the same one.
inline std::string member_id(std::string_view identity, std::uint64_t nonce) {
  constexpr std::size_t most_kept = 40;
  std::string id;
  for (const char c : lower_case(identity.substr(0, most_kept))) {
    if ((c >= 'a' && c <= 'z') || (c >= '0' && c <= '9')) {
      id += c;
    } else if (!id.empty() && id.back() != '-') {
      id += '-';
    }
  }
  if (!id.empty() && id.back() != '-') id += '-';
  for (int digit = 0; digit < 16; ++digit, nonce <<= 4U) id += "0123456789abcdef"[nonce >> 60U];
  return id;
}

/// A member's record as one write left it.
struct member_seen {
  member value;
  store_version version;
};

struct member_gone {
  std::string id;
};

/// The reports so far add up to the whole group.
struct members_listed {};

using member_report = std::variant<members_listed, member_seen, member_gone, failure>;

/// Never blocks, and may be called on any thread.
using member_sink = std::function<void(member_report)>;

/// One member's traffic with its group. No call blocks. Destroying it removes the record that it announced, in a
/// bounded time; afterwards its sink is not called.
class member_link {
 public:
  member_link() = default;
  member_link(const member_link&) = delete;
  member_link& operator=(const member_link&) = delete;
  virtual ~member_link() = default;

  /// Always under one id. Each announcement gives the record a new version.
  virtual void announce(const member& self) = 0;
  /// Removes another's record, if it still has `version`.
  virtual void evict(const std::string& id, const store_version& version) = 0;
};

/// Where the members of one group keep their records. `join` does not block. The sink gets every record,
/// `members_listed`, and then each change, in order. It also gets failures; the next `announce` or `evict` is the
/// retry.
template <class M>
concept membership = std::move_constructible<M> && requires(const M& group, const member_sink& sink) {
  { group.name() } -> std::convertible_to<std::string>;
  { group.join(sink) } -> std::same_as<std::unique_ptr<member_link>>;
};

}  // namespace tenure::detail::spreading
