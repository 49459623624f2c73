#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/detail/http/route.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/kubernetes/detail/api/names.hpp>
#include <tenure/kubernetes/detail/config/context.hpp>
#include <tenure/text.hpp>

// Finds the cluster that `connect` is asked for. Every function throws `settings_error`.

namespace tenure::detail::kube {

/// A file that is there but closed to us is not missing, so that reading it reports the real cause.
inline bool is_missing(const std::string& path) noexcept {
  return ::access(path.c_str(), F_OK) != 0 && (errno == ENOENT || errno == ENOTDIR);
}

inline bool runs_in_pod() {
  return !http::environment_value("KUBERNETES_SERVICE_HOST").empty() &&
         !http::environment_value("KUBERNETES_SERVICE_PORT").empty();
}

inline profile read_service_account(const std::string& directory) {
  const auto authority = http::bracketed(http::environment_value("KUBERNETES_SERVICE_HOST")) + ':' +
                         http::environment_value("KUBERNETES_SERVICE_PORT");
  const auto server = http::parse_url("https://" + authority);
  if (!server || authority.find_first_of("/@?#") != std::string::npos) {
    throw settings_error{"KUBERNETES_SERVICE_HOST and KUBERNETES_SERVICE_PORT give " + in_quotes(authority) +
                         ", which is not a host and a port"};
  }
  profile found;
  found.route.server = *server;
  found.route.proxy = http::proxy_from_environment(*server);
  const auto load = [&](credential_source& into, const std::string& name) {
    into.file = absolute_path(directory + '/' + name);
    into.subject = "the service account's " + in_quotes(into.file);
    into.reload();
  };
  load(found.user.token, "token");
  found.user.source = found.user.token.subject;
  try {
    load(found.authorities, "ca.crt");
  } catch (const settings_error& error) {
    found.warnings.push_back(std::string{error.what()} + "; trusting the system's authorities meanwhile");
  }
  return found;
}

inline bool can_use_service_account(const kubernetes::connect_options& options) {
  return runs_in_pod() && options.context.empty() && !is_missing(options.service_account_directory + "/token");
}

/// As in clientcmd, files that choose no context leave the choice to the pod.
inline profile read_files(const std::vector<std::string>& paths, const kubernetes::connect_options& options) {
  const auto files = read_kubeconfig_files(paths);
  const kubeconfig config{files};
  if (!config.current_context().empty() || !can_use_service_account(options)) {
    return read_context(files, config, options.context);
  }
  auto found = read_service_account(options.service_account_directory);
  if (paths == std::vector<std::string>{"/dev/null"}) return found;  // That is how to ask for the account.
  found.warnings.push_back(config.place() + " has no current-context, so the pod's service account is used");
  return found;
}

/// Whether kubectl would take this file, or fail on it, where it could use the service account.
inline bool chooses_a_context(const std::string& path) {
  try {
    return !is_missing(path) && !kubeconfig{read_kubeconfig_files({path})}.current_context().empty();
  } catch (const settings_error&) {
    return ::access(path.c_str(), F_OK) == 0;
  }
}

/// The value of KUBECONFIG for an error, unless it holds a kubeconfig's text, and so its secrets.
inline std::string shown_list(const std::string& listed) {
  return is_kubeconfig_text(listed) ? "it holds a file's text, where names of files belong" : in_quotes(listed);
}

inline profile find_cluster(const kubernetes::connect_options& options) {
  if (!options.kubeconfig.empty()) return read_files({options.kubeconfig}, options);

  const auto listed = http::environment_value("KUBECONFIG");
  std::vector<std::string> paths;
  for (std::string_view rest = listed; !rest.empty() && !is_kubeconfig_text(listed);) {
    if (const std::string path{take_field(rest, ':')}; !is_missing(path)) paths.push_back(path);
  }
  if (!paths.empty()) return read_files(paths, options);
  const auto none_exists = "no file in KUBECONFIG exists: " + shown_list(listed);

  const auto in_home = http::environment_value("HOME") + "/.kube/config";
  if (can_use_service_account(options)) {
    // A lock in another cluster than the work acts on would protect nothing.
    const std::string cure = "; to use the pod's service account, set KUBECONFIG to /dev/null";
    if (!listed.empty()) throw settings_error{none_exists + "; correct the variable" + cure};
    if (chooses_a_context(in_home)) {
      throw settings_error{"both the pod's service account and " + in_quotes(in_home) +
                           " choose a cluster, and kubectl would use the file; to use that, set KUBECONFIG to it" +
                           cure};
    }
    return read_service_account(options.service_account_directory);
  }
  if (listed.empty() && !is_missing(in_home)) return read_files({in_home}, options);
  if (runs_in_pod() && options.context.empty()) {
    throw settings_error{"this pod has no " + in_quotes(options.service_account_directory + "/token") +
                         "; set automountServiceAccountToken to true, or give a kubeconfig"};
  }
  if (!listed.empty()) throw settings_error{none_exists + "; correct the variable, or unset it"};
  throw settings_error{"no cluster found: give a kubeconfig, set KUBECONFIG, create " + in_quotes(in_home) +
                       (options.context.empty() ? ", or run in a pod" : ", or name no context")};
}

/// Adds a warning to `found` if replicas written in Go might choose otherwise.
inline std::string choose_namespace(const kubernetes::connect_options& options, profile& found) {
  constexpr std::size_t max_file_bytes = 4096;
  const auto checked = [](const std::string& name, const std::string& source) {
    check_namespace(name, source);
    return name;
  };
  if (!options.namespace_name.empty()) return checked(options.namespace_name, "");
  if (!found.namespace_name.empty()) return checked(found.namespace_name, found.namespace_source);
  if (!runs_in_pod()) return "default";
  const auto file = options.service_account_directory + "/namespace";
  if (const auto name = http::environment_value("POD_NAMESPACE"); !name.empty()) {
    std::string text;
    const auto accounts = read_file(file, text, max_file_bytes) == 0 ? without_padding(text) : "";
    if (!accounts.empty() && accounts != name) {
      found.warnings.push_back("using the namespace " + in_quotes(name) +
                               " from POD_NAMESPACE, though the service account's is " + in_quotes(accounts) +
                               ", where controller-runtime would keep its Lease; name the namespace for every replica");
    }
    return checked(name, "POD_NAMESPACE");
  }
  const auto name = is_missing(file) ? "" : without_padding(read_setting_file(file, max_file_bytes, in_quotes(file)));
  return name.empty() ? "default" : checked(name, in_quotes(file));
}

}  // namespace tenure::detail::kube
