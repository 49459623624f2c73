#pragma once

#include <chrono>
#include <map>
#include <optional>
#include <string>

#include <tenure/kubernetes/custom_resource.hpp>

// A Database is a Redis server with its own volume and password. A Backup copies one to a volume of the user's.

namespace shop {

namespace k8s = tenure::kubernetes;

enum class eviction { never, least_recent, least_frequent };
TENURE_ENUM(eviction, never, least_recent, least_frequent);

struct volume {
  k8s::quantity size{"1Gi"};
  std::optional<std::string> storage_class{};
};
TENURE_FIELDS(volume, (size, k8s::column), storage_class);

struct database_spec {
  std::string image = "redis:7";
  int replicas = 1;
  k8s::quantity memory{"256Mi"};
  shop::eviction eviction = eviction::never;
  volume storage{};
  std::optional<std::string> settings_secret{};
  std::map<std::string, std::string> node_selector{};
};
TENURE_FIELDS(database_spec, image,
              (replicas, k8s::minimum(0), k8s::maximum(1), k8s::scale,
               k8s::description("0 stops it, and keeps its data.")),
              memory, eviction, (storage, k8s::immutable),
              (settings_secret, k8s::max_size(253), k8s::pattern("^[a-z0-9.-]+$"),
               k8s::description("A Secret whose key redis.conf holds further settings. An edit restarts the server.")),
              node_selector);

struct database_status {
  int replicas = 0;
  std::string address{};
  k8s::conditions conditions{};
};
TENURE_FIELDS(database_status, (replicas, k8s::scale), (address, k8s::column), (conditions, k8s::column("Ready")));

// A StatefulSet adds eleven characters to its name for a label, which holds 63.
using database = k8s::custom_resource<"example.com/v1", "Database", database_spec, database_status,
                                      k8s::short_names<"db">, k8s::max_name_size<52>>;

struct backup_spec {
  std::string database{};
  std::string claim{};
  std::chrono::seconds time_limit = std::chrono::hours{1};
};
TENURE_FIELDS(backup_spec, (database, k8s::required, k8s::immutable, k8s::column, k8s::pattern("^[a-z0-9.-]+$")),
              (claim, k8s::required, k8s::immutable, k8s::description("The PersistentVolumeClaim that gets the copy.")),
              (time_limit, k8s::immutable,
               k8s::rule("duration(self) >= duration('1m')", "it must be a minute at least")));

struct backup_status {
  k8s::timestamp completed_at{};
  k8s::conditions conditions{};
};
TENURE_FIELDS(backup_status, (completed_at, k8s::column("Completed")), (conditions, k8s::column("Complete")));

using backup = k8s::custom_resource<"example.com/v1", "Backup", backup_spec, backup_status, k8s::max_name_size<63>>;

}  // namespace shop
