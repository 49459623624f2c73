#pragma once

#include <chrono>
#include <string>
#include <string_view>

#include "cache.hpp"

namespace mirror {

/// `source` on the ConfigMaps that users want copied, `mirror` on the copies.
inline constexpr const char* role_label = "mirror.example.com/role";
/// On a copy: the fencing token of the term that last wrote it.
inline constexpr const char* token_annotation = "mirror.example.com/token";
inline constexpr std::string_view suffix = "-mirror";

inline std::string metadata(const nlohmann::json& object, const char* section, const char* key) {
  return object.at("metadata").value(section, nlohmann::json::object()).value(key, "");
}

inline bool has_role(const nlohmann::json& object, std::string_view role) {
  return metadata(object, "labels", role_label) == role;
}

/// What both controllers work with.
struct workplace {
  k8s::client api;
  k8s::resource config_maps;
  const cache& known;
};

/// A request may finish while the term winds down, but not once it is lost.
inline k8s::call_options within(const tenure::term& term) {
  return {.stop = term.lost_token(), .limit = std::chrono::seconds{5}};
}

inline bool succeeded(const k8s::response& reply, const std::string& name) {
  if (!reply) warn(name + ": " + reply.error->message);
  return static_cast<bool>(reply);
}

/// Keeps `NAME-mirror` equal to each source `NAME`. It runs under the manager's Lease.
struct copier : workplace {
  void run(const tenure::term& term, const tenure::ready_signal& caught_up) const {
    known.follow(term, [&](const cache::objects& all) {
      bool settled = true;
      for (const auto& [name, object] : all) {
        if (term.finishing() || !term.valid()) return false;
        if (has_role(object, "source")) settled = copy(term, object, name + std::string{suffix}, all) && settled;
      }
      caught_up();  // /leader answers 200 from here on.
      return settled;
    });
  }

 private:
  [[nodiscard]] bool copy(const tenure::term& term, const nlohmann::json& source, const std::string& name,
                          const cache::objects& all) const {
    const auto found = all.find(name);
    nlohmann::json wanted;
    if (found != all.end()) {
      wanted = found->second;
      if (!has_role(wanted, "mirror")) return true;  // Somebody else's.
      // The fence: the update is conditional on this version, so a later leader's copy is never overwritten.
      const auto writer = tenure::fencing_token::parse(metadata(wanted, "annotations", token_annotation));
      const bool elected = term.token() != tenure::fencing_token{};
      if (elected && writer && *writer > term.token()) return true;
    }
    for (const char* part : {"data", "binaryData"}) {
      if (source.contains(part)) {
        wanted[part] = source[part];
      } else if (wanted.contains(part)) {
        wanted.erase(part);
      }
    }
    if (found != all.end() && wanted == found->second) return true;
    wanted["metadata"]["name"] = name;
    wanted["metadata"]["labels"][role_label] = "mirror";
    wanted["metadata"]["annotations"][token_annotation] = term.token().to_string();
    return succeeded(found == all.end() ? api.create(config_maps, wanted, within(term))
                                        : api.update(config_maps, wanted, within(term)),
                     name);
  }
};

/// Deletes the copies whose source is gone. It has a Lease of its own, so another replica may run it.
struct sweeper : workplace {
  std::string lease;

  [[nodiscard]] tenure::lease_spec leader_election_lease() const { return {.name = lease}; }

  void run(const tenure::term& term) const {
    known.follow(term, [&](const cache::objects& all) {
      bool settled = true;
      for (const auto& [name, object] : all) {
        if (term.finishing() || !term.valid()) return false;
        if (!has_role(object, "mirror") || !name.ends_with(suffix)) continue;
        const auto source = all.find(name.substr(0, name.size() - suffix.size()));
        if (source == all.end() || !has_role(source->second, "source")) settled = sweep(term, name, object) && settled;
      }
      return settled;
    });
  }

 private:
  [[nodiscard]] bool sweep(const tenure::term& term, const std::string& name, const nlohmann::json& copy) const {
    nlohmann::json unless_changed;
    unless_changed["preconditions"]["resourceVersion"] = copy.at("metadata").at("resourceVersion");
    const auto reply = api.remove(config_maps, name, unless_changed, within(term));
    return reply.not_found() || succeeded(reply, name);
  }
};

}  // namespace mirror
