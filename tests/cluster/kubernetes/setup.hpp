#pragma once

#include <yaml-cpp/binary.h>

#include <cstdlib>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include <tenure/elector.hpp>

#include "common.hpp"

namespace kube_test {

/// Clears the variables that choose a cluster or a proxy, and restores them at the end.
class clean_environment {
 public:
  clean_environment() {
    for (const char* name : {"KUBECONFIG", "KUBERNETES_SERVICE_HOST", "KUBERNETES_SERVICE_PORT", "POD_NAMESPACE",
                             "HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "NO_PROXY", "no_proxy"}) {
      set(name, "");
    }
    set("HOME", files.path());
    set("KUBERNETES_MASTER", "https://" + closed_.address());  // Where kubectl goes when it finds no cluster.
  }
  clean_environment(const clean_environment&) = delete;
  clean_environment& operator=(const clean_environment&) = delete;
  ~clean_environment() {
    for (; !before_.empty(); before_.pop_back()) {
      const auto& [name, old] = before_.back();
      old ? ::setenv(name.c_str(), old->c_str(), 1) : ::unsetenv(name.c_str());
    }
  }

  void set(const std::string& name, const std::string& value) {
    const char* const old = std::getenv(name.c_str());
    before_.emplace_back(name, old != nullptr ? std::optional<std::string>{old} : std::nullopt);
    ::setenv(name.c_str(), value.c_str(), 1);
  }

  const support::scratch files;

 private:
  support::reserved_port closed_;
  std::vector<std::pair<std::string, std::optional<std::string>>> before_;
};

inline std::string base64(const std::string& bytes) {
  return YAML::EncodeBase64(reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
}

inline std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (auto at = text.find(from); at != std::string::npos; at = text.find(from, at + to.size()))
    text.replace(at, from.size(), to);
  return text;
}

/// A kubeconfig in JSON, with one cluster and one user.
inline std::string config_text(const json& cluster, const json& user) {
  auto config = json::parse(R"({"apiVersion":"v1","kind":"Config","current-context":"main","clusters":[{"name":"c"}],
      "users":[{"name":"u"}],"contexts":[{"name":"main","context":{"cluster":"c","user":"u"}}]})");
  config["clusters"][0]["cluster"] = cluster;
  config["users"][0]["user"] = user;
  return config.dump(1);
}

/// The shared server's entry, with `changes` merged in.
inline json server_entry(const json& changes = json::object()) {
  json entry{{"server", plane().url()}, {"certificate-authority", plane().server_ca().file()}};
  entry.merge_patch(changes);
  return entry;
}

inline json admin_entry() { return {{"token", plane().admin_token()}}; }

/// Before Kubernetes 1.28 there is no SelfSubjectReview. There, the server writes its caller into a certificate signing
/// request, so this lets every user make one, and gives it. It is null on a later server.
inline const json& signing_request() {
  static const json request = []() -> json {
    if (plane().request("POST", "/apis/authentication.k8s.io/v1/selfsubjectreviews", "{}").ok()) return nullptr;
    const std::string rbac = "/apis/rbac.authorization.k8s.io/v1/";
    REQUIRE(plane()
                .request("POST", rbac + "clusterrolebindings", R"({"metadata": {"name": "whoami"},
        "roleRef": {"kind": "ClusterRole", "name": "system:node-bootstrapper"},
        "subjects": [{"kind": "Group", "name": "system:authenticated"}]})")
                .ok());
    static_cast<void>(plane().service_account("default", "whoami"));  // Returns once bindings so far are in force.
    const auto pem = support::run({"openssl", "req", "-new", "-config", "/dev/null", "-subj", "/CN=unused", "-key",
                                   plane().client_ca().issue_client("unused").key});
    auto made = json::parse(R"({"apiVersion": "certificates.k8s.io/v1", "kind": "CertificateSigningRequest",
        "metadata": {"generateName": "whoami-"}, "spec": {"signerName": "example.com/none", "usages": ["client auth"]}})");
    made["spec"]["request"] = base64(pem.out);
    return made;
  }();
  return request;
}

/// A stored signing request, in the shape of a SelfSubjectReview.
inline json as_review(json stored) {
  for (const auto* field : {"request", "signerName", "usages"}) stored["spec"].erase(field);
  return {{"status", {{"userInfo", stored["spec"]}}}};
}

inline k8s::response review_self(const k8s::cluster& cluster) {
  const k8s::client api{cluster};
  if (signing_request().is_null()) {
    return api.create({"authentication.k8s.io/v1", "selfsubjectreviews"}, json::object(), {.limit = patience});
  }
  auto reply =
      api.create({"certificates.k8s.io/v1", "certificatesigningrequests"}, signing_request(), {.limit = patience});
  if (reply) reply.body = as_review(reply.body);
  return reply;
}

inline std::string user_of(const k8s::cluster& cluster) {
  return body_of(review_self(cluster))["status"]["userInfo"]["username"];
}

inline support::finished kubectl(std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), support::require_program("kubectl"));
  return support::run(std::move(arguments));
}

inline support::finished kubectl_whoami(const k8s::connect_options& options) {
  const auto file = "--kubeconfig=" + options.kubeconfig;
  const auto context = "--context=" + options.context;
  if (signing_request().is_null()) return kubectl({file, context, "auth", "whoami", "-o", "json"});
  const support::scratch files;
  auto ended = kubectl({file, context, "create", "--raw", "/apis/certificates.k8s.io/v1/certificatesigningrequests",
                        "-f", files.write("request.json", signing_request().dump())});
  if (ended.code == 0) ended.out = as_review(json::parse(ended.out)).dump();
  return ended;
}

/// Who the server takes us for, which must be who it takes kubectl for on the same files.
inline json agreed_user(const k8s::connect_options& options) {
  const auto theirs = kubectl_whoami(options);
  INFO(theirs.err);
  REQUIRE(theirs.code == 0);
  auto ours = body_of(review_self(k8s::connect(options)))["status"]["userInfo"];
  CHECK(ours == json::parse(theirs.out)["status"]["userInfo"]);
  return ours;
}

/// A stand-in for a pod's service account, whose files change as the kubelet changes them: by one rename.
class pod {
 public:
  pod(const std::string& host, std::uint16_t port) {
    environment.set("KUBERNETES_SERVICE_HOST", host);
    environment.set("KUBERNETES_SERVICE_PORT", std::to_string(port));
    for (const std::string name : {"token", "ca.crt", "namespace"}) {
      std::filesystem::create_symlink("..data/" + name, environment.files / name);
    }
  }

  void mount(const std::string& token, const std::string& namespace_name,
             const support::authority& ca = plane().server_ca()) {
    const auto& files = environment.files;
    const auto edition = "..edition-" + std::to_string(++editions_);
    files.write(edition + "/token", token);
    files.write(edition + "/ca.crt", support::read_file(ca.file()));
    files.write(edition + "/namespace", namespace_name);
    std::filesystem::create_directory_symlink(edition, files / "..next");
    std::filesystem::rename(files / "..next", files / "..data");
  }

  [[nodiscard]] k8s::cluster connect(k8s::connect_options options = {}) const {
    options.service_account_directory = environment.files.path();
    return k8s::connect(options);
  }

  clean_environment environment;

 private:
  int editions_ = 0;
};

/// An elector that renews often, and whose term no slow machine can cost.
struct candidate {
  explicit candidate(k8s::lease_lock lease, const tenure::timings& timings = {120s, 100s, 100ms})
      : elector{std::move(lease), {.timings = timings, .on_error = errors, .on_event = {}}} {
    elector.start();
  }

  void await_term() const {
    REQUIRE(eventually([&] { return elector.current_term().has_value(); }));
  }

  /// Waits for renewals that were sent after the call, all in the first term.
  void check_term_goes_on() const {
    const auto before = elector.status().renewals;
    REQUIRE(eventually([&] { return elector.status().renewals > before + 1; }));
    CHECK(elector.current_term());
    CHECK(elector.status().terms == 1);
  }

  const collected<tenure::failure> errors;
  tenure::elector<k8s::lease_lock> elector;
};

}  // namespace kube_test
