#pragma once

#include <chrono>
#include <cstddef>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include <nlohmann/json.hpp>

#include <tenure/election/failure.hpp>
#include <tenure/election/time.hpp>

// What a `client` takes and gives.

namespace tenure::kubernetes {

/// A collection of objects: `{"v1", "nodes"}`, `{"apps/v1", "deployments", "shop"}`.
struct resource {
  std::string api_version{};
  std::string plural{};
  /// Empty for a kind that has no namespace, or to list or watch in all namespaces. Never the cluster's default.
  std::string namespace_name{};
  /// Such as `status` or `scale`: what a call that names an object then acts on.
  std::string subresource{};
};

/// Which objects to list or watch. Selectors are written as for kubectl.
struct list_options {
  std::string label_selector{};
  std::string field_selector{};
  std::size_t page_size = 500;  ///< Objects to a request; 0 for all in one.
};

struct call_options {
  std::stop_token stop{};                     ///< Ends the call at once, with `errc::unavailable`.
  duration limit = std::chrono::seconds{30};  ///< For the whole call, with all its pages and retries.
};

enum class patch_type {
  merge,      ///< RFC 7386. With `metadata.resourceVersion` in it, it is conditional.
  json,       ///< RFC 6902: an array of operations.
  strategic,  ///< Merges lists by their keys. Only for built-in kinds.
};

/// The outcome of a call.
struct response {
  int status = 0;                  ///< HTTP's, or 0 if no whole reply came.
  nlohmann::json body{};           ///< The object or the list; after an error, the server's Status, or null.
  std::optional<failure> error{};  ///< Set unless the call succeeded.

  explicit operator bool() const noexcept { return !error; }
  [[nodiscard]] bool not_found() const noexcept { return status == 404; }
  /// The name is taken, or the object has changed since it was read.
  [[nodiscard]] bool conflict() const noexcept { return status == 409; }
};

/// Later releases may add values.
enum class change_kind {
  added,
  modified,
  deleted,
  synced,  ///< The changes so far add up to a whole list. Comes after the first list, and after each later one.
  error,   ///< A request failed and will be tried again. Until then, changes come late.
};

/// One report of a watch.
struct change {
  change_kind kind = change_kind::synced;
  /// Null for `synced` and `error`. Of an object that vanished between two lists, only `metadata` is left.
  nlohmann::json object{};
  std::optional<failure> error{};  ///< For `error`.
};

}  // namespace tenure::kubernetes
