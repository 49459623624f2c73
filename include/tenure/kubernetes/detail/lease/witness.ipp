#pragma once

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <stop_token>
#include <string>
#include <system_error>

#include <nlohmann/json.hpp>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/client.hpp>
#include <tenure/kubernetes/cluster.hpp>
#include <tenure/kubernetes/witness.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/manager/operator_settings.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Every account may ask what it is allowed to do. The rights to `get` and `watch` show themselves in use.
inline std::optional<failure> check_lease_update(const kubernetes::client& api, const std::string& namespace_name,
                                                 const std::string& name, const std::stop_token& stop) {
  nlohmann::json review{{"apiVersion", "authorization.k8s.io/v1"}, {"kind", "SelfSubjectAccessReview"}};
  review["spec"]["resourceAttributes"] = {{"verb", "update"},
                                          {"group", "coordination.k8s.io"},
                                          {"resource", "leases"},
                                          {"namespace", namespace_name},
                                          {"name", name}};
  auto answer = api.create({"authorization.k8s.io/v1", "selfsubjectaccessreviews"}, review, {.stop = stop});
  if (answer.error) {
    // To be refused the question is not to be refused the write.
    if (answer.error->code == errc::forbidden) answer.error->code = errc::rejected;
    return answer.error;
  }
  if (answer.body.at("status").value("allowed", false)) return std::nullopt;
  return failure{errc::forbidden,
                 "updating the Lease is forbidden; grant \"update\" on leases.coordination.k8s.io in namespace " +
                     in_quotes(namespace_name),
                 false};
}

/// A write replaces the file, so it needs the directory too.
inline std::optional<failure> check_lock_file_write(const std::filesystem::path& file) {
  for (const auto& needed : {file.parent_path(), file}) {
    if (::faccessat(AT_FDCWD, needed.c_str(), W_OK, AT_EACCESS) == 0 || errno == ENOENT) continue;
    const auto why = std::generic_category().message(errno);
    return failure{errc::forbidden, in_quotes(needed.native()) + " cannot be written: " + why, false};
  }
  return std::nullopt;
}

}  // namespace tenure::detail::kube

namespace tenure::kubernetes {

TENURE_INLINE lock_finder leases_and_lock_files(const connect_options& options) {
  const bool is_named = !options.kubeconfig.empty() || !options.context.empty() || !options.namespace_name.empty();
  std::optional<cluster> connected;
  if (is_named) connected = connect(options);
  return [options, connected](const std::string& name) mutable -> witnessed_lock {
    if (name.starts_with('/')) {
      return {file_lock{name, {.trust_volume = true}},  // Its leader has judged the volume.
              [name](const std::stop_token& /*stop*/) { return detail::kube::check_lock_file_write(name); }};
    }
    const auto slash = name.find('/');
    if (slash == std::string::npos) throw settings_error{"it is neither a Lease's NAMESPACE/NAME nor a file's path"};
    if (!connected) connected = connect(options);
    const auto namespace_name = name.substr(0, slash);
    const auto lease = name.substr(slash + 1);
    return {connected->lease(namespace_name, lease), [=, api = client{*connected}](const std::stop_token& stop) {
              return detail::kube::check_lease_update(api, namespace_name, lease, stop);
            }};
  };
}

TENURE_INLINE witness witness_from(const operator_settings& settings) {
  if (settings.resume_file.empty()) throw settings_error{"a witness needs --leader-elect-resume-file"};
  return {
      settings.resume_file,
      leases_and_lock_files({.kubeconfig = settings.kubeconfig, .context = settings.context}),
      {.delay = settings.witness_delay, .grace_period = settings.grace_period, .trust_volume = settings.trust_volume}};
}

}  // namespace tenure::kubernetes
