#pragma once

// The errors that the model of etcd gives. tests/cluster/etcd/error_replies.cpp holds them against real servers.

#include <array>
#include <string>

namespace simulation::etcd {

struct http_reply {
  int status = 200;
  std::string body{};
};

namespace errors {

inline http_reply reply_of(int status, int grpc_code, const std::string& words) {
  const auto quoted = '"' + words + '"';
  return {status,
          R"({"error":)" + quoted + R"(,"message":)" + quoted + R"(,"code":)" + std::to_string(grpc_code) + '}'};
}

inline const auto timed_out = reply_of(503, 14, "etcdserver: request timed out");
inline const auto no_leader = reply_of(503, 14, "etcdserver: no leader");
inline const auto key_not_found = reply_of(400, 3, "etcdserver: key not found");
inline const auto database_full = reply_of(429, 8, "etcdserver: mvcc: database space exceeded");
inline const auto permission_denied = reply_of(403, 7, "etcdserver: permission denied");
inline const auto invalid_token = reply_of(401, 16, "etcdserver: invalid auth token");
inline const auto no_token = reply_of(400, 3, "etcdserver: user name is empty");

// These two need a race or thousands of waiting proposals, so no test provokes them.
inline const auto leader_changed = reply_of(503, 14, "etcdserver: leader changed");
inline const auto too_many_requests = reply_of(429, 8, "etcdserver: too many requests");

// What follows differs between releases of etcd, so each has all its forms.
inline const std::array old_token{reply_of(500, 2, "auth: revision in header is old"),
                                  reply_of(400, 3, "etcdserver: revision of auth store is old")};
inline const std::array no_users{reply_of(400, 9, "etcdserver: authentication is not enabled"),
                                 reply_of(412, 9, "etcdserver: authentication is not enabled")};
inline const std::array<std::string, 2> watch_refusals{
    "rpc error: code = PermissionDenied desc = etcdserver: permission denied",
    "rpc error: code = Unauthenticated desc = etcdserver: invalid auth token"};

/// The body of a 503 for a new watch, and the last line of an open one.
inline const std::string no_leader_line =
    R"({"error":{"grpc_code":14,"http_code":503,"message":"etcdserver: no leader","http_status":"Service Unavailable"}})";

}  // namespace errors
}  // namespace simulation::etcd
