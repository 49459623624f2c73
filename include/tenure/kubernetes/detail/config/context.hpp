#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/http/url.hpp>
#include <tenure/kubernetes/detail/config/kubeconfig.hpp>
#include <tenure/kubernetes/detail/config/plugin.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Who we are to the API server: a kubeconfig's user, or a pod's service account.
struct user_profile {
  credential_source token{credential_source::kind::token};
  key_pair_source client{};
  std::string name{};  ///< For basic authentication.
  std::string password{};
  std::optional<plugin> exec{};
  std::vector<std::string> impersonation{};  ///< Headers, each as `Name: value`.
  std::string source{};                      ///< Where all this comes from, for the text of an error.
};

/// What is needed to read a kubeconfig again, on a thread that must not look at the environment.
struct kubeconfig_origin {
  std::vector<std::string> paths{};  ///< Absolute.
  std::string context{};
  bool is_current_context = false;  ///< It was not named by the caller.
  std::uint64_t fingerprint = 0;
  std::vector<std::string> environment{};
};

/// All that a kubeconfig's context, or a pod, says about reaching a cluster.
struct profile {
  http::route route{};  ///< Without the authorities and the user.
  credential_source authorities{credential_source::kind::certificates};
  user_profile user{};
  std::string namespace_name{};  ///< Empty if none is stated.
  std::string namespace_source{};
  std::optional<kubeconfig_origin> origin{};  ///< None for a service account.
  std::vector<std::string> warnings{};        ///< Not yet reported.

  /// Whether something may change without a request being refused first.
  [[nodiscard]] bool has_files_or_plugin() const noexcept {
    return user.exec || !authorities.file.empty() || !user.token.file.empty() ||
           !user.client.certificate.file.empty() || !user.client.key.file.empty();
  }

  /// The route with the last good value of each credential, but none from the plugin.
  [[nodiscard]] http::route present_route() const {
    auto present = route;
    present.authorities = authorities.value;
    present.identity = {user.token.value, user.name, user.password, user.client.certificate.value,
                        user.client.key.value};
    present.identity_note = user.source;
    present.headers.insert(present.headers.end(), user.impersonation.begin(), user.impersonation.end());
    return present;
  }
};

// ---- What the keys of a kubeconfig's context, cluster and user mean. Every function throws `settings_error`.

inline http::url read_server(const config_entry& cluster) {
  if (cluster.text("server").empty()) cluster.refuse("server", "is not set; give the API server's URL");
  const auto server = http::parse_url(without_padding(cluster.text("server")));
  if (!server || (server->scheme != "https" && server->scheme != "http")) {
    cluster.refuse("server", "must be a URL such as https://host:6443");
  }
  if (!server->user_info.empty()) {
    cluster.refuse("server", "holds a user name, which is not supported; set it on the user");
  }
  return *server;
}

inline void read_trust(const config_entry& cluster, profile& into) {
  cluster.load_pem("certificate-authority", into.authorities);
  if (const auto name = cluster.text("tls-server-name"); !name.empty()) {
    const auto parsed = http::parse_url(http::bracketed(name));
    if (!parsed || name.find_first_of("/@?#") != std::string::npos)
      cluster.refuse("tls-server-name", "must be a host's name");
    into.route.server_name = name;
  }
  into.route.compresses = !cluster.flag("disable-compression");
  if (!cluster.flag("insecure-skip-tls-verify")) return;
  if (into.authorities.is_given())
    cluster.refuse("insecure-skip-tls-verify", "and a certificate-authority are both set; keep one");
  into.route.verify = false;
  into.warnings.push_back(cluster.place("insecure-skip-tls-verify") + " is set, so anyone on the way to " +
                          into.route.server.origin() + " can pose as it and take the credentials");
}

inline std::vector<std::string> read_impersonation(const config_entry& user) {
  std::vector<std::string> headers;
  const bool names_user = !user.text("as").empty();
  const auto add = [&](const std::string& key, const std::string& header, const std::string& value) {
    if (value.empty()) return;
    if (!names_user) user.refuse(key, "needs a user to impersonate; set as");
    if (!http::fits_header(value)) user.refuse(key, "holds a line break or a control character");
    headers.push_back("Impersonate-" + header + ": " + value);
  };
  add("as", "User", user.text("as"));
  add("as-uid", "Uid", user.text("as-uid"));
  for (const auto& group : user.texts("as-groups")) add("as-groups", "Group", group);
  const auto extras = user.map("as-user-extra");
  for (const auto& key : extras.keys()) {
    for (const auto& value : extras.texts(key)) add("as-user-extra", "Extra-" + http::percent_encoded(key), value);
  }
  return headers;
}

/// What a plugin that sets `provideClusterInfo` is told.
inline json cluster_info(const config_entry& cluster, const std::string& authorities) {
  json info{{"config", nullptr}};
  for (const std::string key : {"server", "tls-server-name", "proxy-url"}) {
    if (!cluster.text(key).empty()) info[key] = cluster.text(key);
  }
  for (const std::string key : {"insecure-skip-tls-verify", "disable-compression"}) {
    if (cluster.flag(key)) info[key] = true;
  }
  if (!authorities.empty()) info["certificate-authority-data"] = to_base64(authorities);
  for (const auto& extension : cluster.maps("extensions")) {
    if (extension.text("name") == "client.authentication.k8s.io/exec") info["config"] = extension.raw("extension");
  }
  return info;
}

inline plugin read_plugin(const config_entry& exec, const config_entry& cluster, const profile& of) {
  const std::string group = "client.authentication.k8s.io/";
  plugin program{exec.text("apiVersion"), exec.texts("args"), of.origin.value().environment,
                 without_padding(exec.text("installHint")), exec.place()};
  if (program.api_version != group + "v1" && program.api_version != group + "v1beta1") {
    exec.refuse("apiVersion", in_quotes(program.api_version) + " is not supported; use " + group + "v1 or v1beta1");
  }
  const auto mode = exec.text("interactiveMode");
  if (mode == "Always")
    exec.refuse("interactiveMode",
                "Always is not supported, because plugins get no terminal; log in by hand, then use IfAvailable");
  if (mode != "Never" && mode != "IfAvailable" && (!mode.empty() || program.api_version == group + "v1")) {
    exec.refuse("interactiveMode", "must be Never or IfAvailable");
  }
  const auto command = exec.text("command");
  if (command.empty()) exec.refuse("command", "is not set; name the plugin's program");
  program.arguments.insert(program.arguments.begin(),
                           command.find('/') == std::string::npos ? command : exec.path("command"));
  for (const auto& variable : exec.maps("env")) {
    if (variable.text("name").empty()) variable.refuse("name", "is not set");
    program.set_variable(variable.text("name"), variable.text("value"));
  }
  json request{{"kind", "ExecCredential"}, {"apiVersion", program.api_version}, {"spec", {{"interactive", false}}}};
  if (exec.flag("provideClusterInfo")) request["spec"]["cluster"] = cluster_info(cluster, of.authorities.value);
  program.set_variable("KUBERNETES_EXEC_INFO", to_text(request));
  return program;
}

inline void read_token(const config_entry& user, credential_source& token, std::vector<std::string>& warnings) {
  token.subject = user.place("token");
  if (!user.text("token").empty()) token.assign(user.text("token"));
  try {
    user.load_file("tokenFile", token);
  } catch (const settings_error& error) {
    if (token.value.empty()) throw;
    warnings.push_back(std::string{error.what()} + "; using token meanwhile");
  }
}

inline void read_client_certificate(const config_entry& user, key_pair_source& into) {
  user.load_pem("client-certificate", into.certificate);
  if (!into.certificate.is_given()) return;
  user.load_pem("client-key", into.key);
  if (!into.key.is_given()) user.refuse("client-certificate", "needs client-key or client-key-data");
  into.check_match();
}

/// The keys that prove who `user` is, to end the sentence "the credentials come from".
inline std::string source_of(const config_entry& user, const user_profile& found) {
  if (found.exec) return user.place("exec");
  if (found.token.is_given()) return found.token.subject;
  if (found.client.certificate.is_given()) return found.client.certificate.subject;
  if (!found.name.empty()) return user.place("username and password");
  return user.place() + ", which sets none of token, tokenFile, client-certificate and exec";
}

inline void read_credentials(const config_entry& user, const config_entry& cluster, profile& into) {
  if (user.has("auth-provider")) {
    user.refuse("auth-provider", in_quotes(user.map("auth-provider").text("name")) +
                                     " is not supported; use the provider's exec plugin, such as kubelogin");
  }
  user_profile& found = into.user;
  read_token(user, found.token, into.warnings);
  read_client_certificate(user, found.client);
  found.name = user.text("username");
  found.password = user.text("password");
  if (!found.name.empty() && found.token.is_given()) user.refuse("username", "and a token are both set; keep one");
  if (user.has("exec")) {
    auto program = read_plugin(user.map("exec"), cluster, into);
    const bool has_others = found.token.is_given() || found.client.certificate.is_given() || !found.name.empty();
    if (!has_others) found.exec = std::move(program);
  }
  found.source = source_of(user, found);
}

inline config_entry cluster_of(const kubeconfig& config, const config_entry& context) {
  if (context.text("cluster").empty()) context.refuse("cluster", "is not set; name one of the file's clusters");
  return config.find("cluster", context.text("cluster"));
}

/// Replaces `into.user`. The server is known already.
inline void read_user(const kubeconfig& config, const config_entry& context, profile& into) {
  const auto cluster = cluster_of(config, context);
  const bool is_secure = into.route.is_secure();
  into.user = {.source = is_secure ? context.place() + ", which names no user"
                                   : "nowhere, since none are sent over plain HTTP"};
  if (context.text("user").empty()) return;
  const auto user = config.find("user", context.text("user"));
  into.user.impersonation = read_impersonation(user);
  if (is_secure) {
    read_credentials(user, cluster, into);
  } else if (!user.keys().empty()) {
    into.warnings.push_back(cluster.place("server") + " is plain HTTP, so no credentials are sent to it");
  }
}

/// The context called `name`, or the current one if that is empty. `config` was made from `files`.
inline profile read_context(const std::vector<kubeconfig_file>& files, const kubeconfig& config,
                            const std::string& name) {
  const auto context = config.context(name);
  const auto cluster = cluster_of(config, context);
  profile found;
  found.origin = {
      {}, name.empty() ? config.current_context() : name, name.empty(), fingerprint_of(files), environment_entries()};
  for (const auto& file : files) found.origin->paths.push_back(file.path);
  found.namespace_name = context.text("namespace");
  found.namespace_source = context.place();
  found.route.server = read_server(cluster);
  const auto proxy = cluster.text("proxy-url");
  found.route.proxy = proxy.empty() ? http::proxy_from_environment(found.route.server)
                                    : http::parse_proxy(proxy, cluster.place("proxy-url"));
  if (found.route.is_secure()) read_trust(cluster, found);
  read_user(config, context, found);
  return found;
}

/// `old` with the credentials that its kubeconfig has now, or nothing if the files have not changed. A running
/// election must stay on its Lease, so another server or namespace is only warned of.
inline std::optional<profile> reread_context(const profile& old) {
  if (!old.origin || !std::all_of(old.origin->paths.begin(), old.origin->paths.end(), can_be_read_again))
    return std::nullopt;
  const auto files = read_kubeconfig_files(old.origin->paths);
  kubeconfig_origin origin = *old.origin;
  origin.fingerprint = fingerprint_of(files);
  if (origin.fingerprint == old.origin->fingerprint) return std::nullopt;
  const kubeconfig config{files};
  profile next = old;
  const auto warn_of = [&](const std::string& setting, const std::string& now, const std::string& kept) {
    if (now == kept) return;
    next.warnings.push_back(setting + " is now " + in_quotes(now) + ", but this process keeps " + in_quotes(kept) +
                            " until it is restarted");
  };

  // `kubectl config use-context` must not make us someone else, so our context counts for as long as it exists.
  if (origin.is_current_context && !config.has_context(origin.context)) origin.context = config.current_context();
  const auto context = config.context(origin.context);
  if (origin.is_current_context)
    warn_of(config.place() + ": current-context", config.current_context(), origin.context);
  next.origin = std::move(origin);

  const auto cluster = cluster_of(config, context);
  const auto address = read_server(cluster).address();
  warn_of(cluster.place("server"), address, old.route.server.address());
  warn_of(context.place("namespace"), context.text("namespace"), old.namespace_name);
  if (address == old.route.server.address() && old.route.is_secure() && old.route.verify) {
    credential_source authorities{credential_source::kind::certificates};
    cluster.load_pem("certificate-authority", authorities);
    if (authorities.is_given()) next.authorities = std::move(authorities);
  }
  read_user(config, context, next);
  return next;
}

}  // namespace tenure::detail::kube
