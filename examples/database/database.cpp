#include <array>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>
#include <vector>

#include "reconcilers.hpp"

namespace shop {
namespace {

using nlohmann::json;

constexpr int port = 6379;

std::string new_password() {
  std::random_device random;
  std::string password(32, ' ');
  for (char& c : password) c = "0123456789abcdef"[random() % 16];
  return password;
}

json labels_of(const std::string& name) { return {{"example.com/database", name}}; }

json server(const std::string& name, const database_spec& wanted) {
  constexpr std::array policies{"noeviction", "allkeys-lru", "allkeys-lfu"};
  const auto usable =
      std::to_string(static_cast<std::int64_t>(wanted.memory.value() * 0.75));  // A save needs the rest.
  json made{{"name", "redis"}, {"image", wanted.image}};
  made["args"] = json::array({"--appendonly", "yes", "--requirepass", "$(PASSWORD)", "--maxmemory", usable,
                              "--maxmemory-policy", policies.at(static_cast<std::size_t>(wanted.eviction))});
  made["env"][0] = password_variable("PASSWORD", name);
  made["resources"]["limits"]["memory"] = wanted.memory;
  made["readinessProbe"]["tcpSocket"]["port"] = port;
  made["volumeMounts"][0] = {{"name", "data"}, {"mountPath", "/data"}};
  if (!wanted.settings_secret) return made;
  made["args"].insert(made["args"].begin(), "/etc/redis/redis.conf");
  made["volumeMounts"][1] = {{"name", "settings"}, {"mountPath", "/etc/redis"}};
  return made;
}

json stateful_set(const std::string& name, const database_spec& wanted, const std::string& settings_version) {
  json made{{"metadata", {{"name", name}}}, {"spec", {{"replicas", wanted.replicas}, {"serviceName", name}}}};
  json& pod = made["spec"]["template"];
  made["spec"]["selector"]["matchLabels"] = pod["metadata"]["labels"] = labels_of(name);
  pod["spec"]["containers"][0] = server(name, wanted);
  if (!wanted.node_selector.empty()) pod["spec"]["nodeSelector"] = wanted.node_selector;
  if (wanted.settings_secret) {
    pod["spec"]["volumes"][0] = {{"name", "settings"}, {"secret", {{"secretName", *wanted.settings_secret}}}};
    pod["metadata"]["annotations"]["example.com/settings-version"] = settings_version;
  }
  json& claim = made["spec"]["volumeClaimTemplates"][0] = {{"metadata", {{"name", "data"}}}};
  claim["spec"]["accessModes"][0] = "ReadWriteOnce";
  claim["spec"]["resources"]["requests"]["storage"] = wanted.storage.size;
  if (wanted.storage.storage_class) claim["spec"]["storageClassName"] = *wanted.storage.storage_class;
  return made;
}

/// It changes with the Secret. A digest of the settings would let whoever reads Pods test guesses at them.
std::string settings_version(const k8s::request_for<database>& r) {
  if (!r.spec.settings_secret) return {};
  const auto secret = r.cache.get(k8s::secrets.in(r.key.namespace_name), *r.spec.settings_secret);
  if (!secret) throw k8s::lasting_error{"the Secret " + *r.spec.settings_secret + " does not exist"};
  if (!secret->contains("/data/redis.conf"_json_pointer))
    throw k8s::lasting_error{"the Secret " + *r.spec.settings_secret + " has no key redis.conf"};
  return secret->at("metadata").at("resourceVersion");
}

}  // namespace

json password_variable(const std::string& name, const std::string& of_database) {
  return {{"name", name},
          {"valueFrom", {{"secretKeyRef", {{"name", of_database + "-password"}, {"key", "password"}}}}}};
}

k8s::watched references(const k8s::cache& cache, const k8s::resource& users, const std::string& field,
                        const k8s::resource& referenced) {
  const auto named = [field](json& user) {
    const json& name = user["spec"][field];
    return name.is_string() ? std::vector<std::string>{name} : std::vector<std::string>{};
  };
  cache.watch(users, {.indexes = {{field, named}}});
  const auto users_of = [=](json& object) {
    const auto key = k8s::key_of(object);
    std::vector<k8s::object_key> keys;
    for (const auto& user : cache.by_index(users.in(key.namespace_name), field, key.name))
      keys.push_back(k8s::key_of(user));
    return keys;
  };
  return {referenced, users_of};
}

k8s::controller_options database_options(const k8s::cache& cache) {
  return {.owns = {k8s::stateful_sets, k8s::services, k8s::secrets},
          .watches = {references(cache, database::resource(), "settingsSecret", k8s::secrets)}};
}

void reconcile_database(k8s::request_for<database>& r) {
  if (r.deleted() || r.being_deleted()) return;
  const auto& [home, name] = r.key;
  r.ensure_once(k8s::secrets,
                {{"metadata", {{"name", name + "-password"}}}, {"stringData", {{"password", new_password()}}}});
  json service{{"metadata", {{"name", name}}}, {"spec", {{"clusterIP", "None"}, {"selector", labels_of(name)}}}};
  service["spec"]["ports"][0] = {{"name", "redis"}, {"port", port}};
  r.ensure(k8s::services, service);
  const auto servers = r.ensure(k8s::stateful_sets, stateful_set(name, r.spec, settings_version(r)));

  const bool is_ready = servers.value("/status/readyReplicas"_json_pointer, 0) > 0;
  r.status.replicas = servers.value("/status/replicas"_json_pointer, 0);
  r.status.address = name + '.' + home + ".svc:" + std::to_string(port);
  const char* const reason = is_ready ? "Serving" : r.spec.replicas == 0 ? "Stopped" : "Starting";
  if (r.status.conditions.set({"Ready", is_ready, reason})) r.log(reason);
}

}  // namespace shop
