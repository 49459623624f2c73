#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace simulation::etcd {

/// A key from one revision on. Keys and values stay in base64, as they travel. Numbers are zero if there is no key.
struct key_value {
  std::string key{};
  std::string value{};
  std::uint64_t create_revision = 0;
  std::uint64_t mod_revision = 0;  ///< In the log, also that of a deletion.
  std::uint64_t version = 0;
  std::uint64_t lease = 0;

  [[nodiscard]] bool exists() const { return version != 0; }
};

/// What the cluster has committed. Every change of any key takes the next revision.
class keyspace {
 public:
  std::uint64_t compacted = 0;  ///< Watches cannot start before this revision.

  [[nodiscard]] std::uint64_t revision() const { return first_revision + log_.size(); }
  [[nodiscard]] const key_value& change_at(std::uint64_t at) const { return log_.at(at - first_revision - 1); }

  [[nodiscard]] key_value get(const std::string& key) const { return get(key, revision()); }
  [[nodiscard]] key_value get(const std::string& key, std::uint64_t at) const {
    while (at > first_revision && change_at(at).key != key) --at;
    return at > first_revision && change_at(at).exists() ? change_at(at) : key_value{key};
  }

  void put(const std::string& key, std::string value, std::uint64_t lease = 0) {
    const auto old = get(key);
    const auto next = revision() + 1;
    log_.push_back({key, std::move(value), old.exists() ? old.create_revision : next, next, old.version + 1, lease});
  }

  void erase(const std::string& key) { log_.push_back({.key = key, .mod_revision = revision() + 1}); }

  static constexpr std::uint64_t first_revision = 1;  ///< That of an empty cluster.

 private:
  std::vector<key_value> log_;
};

}  // namespace simulation::etcd
