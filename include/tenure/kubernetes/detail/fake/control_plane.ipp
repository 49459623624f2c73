#pragma once

#include <chrono>
#include <cstdlib>
#include <fstream>
#include <list>
#include <optional>
#include <set>
#include <thread>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/kubernetes/control_plane.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/detail/config/yaml.hpp>
#include <tenure/kubernetes/detail/fake/api_server_flags.hpp>
#include <tenure/kubernetes/detail/fake/server_process.hpp>
#include <tenure/manager/detail/tcp_listener.hpp>

namespace tenure::detail::kube {

class local_cluster {
 public:
  explicit local_cluster(const testing::control_plane_options& options) {
    std::list<tcp_listener> held;
    const auto free_port = [&held] { return std::to_string(held.emplace_back("127.0.0.1:0").port()); };
    const auto etcd_port = free_port();
    const auto peer_port = free_port();
    const auto api_port = free_port();
    held.clear();
    const auto etcd = "http://127.0.0.1:" + etcd_port;
    const auto peer = "http://127.0.0.1:" + peer_port;
    start("etcd",
          {"--data-dir=" + path_of("etcd"), "--listen-client-urls=" + etcd, "--advertise-client-urls=" + etcd,
           "--listen-peer-urls=" + peer, "--initial-advertise-peer-urls=" + peer, "--initial-cluster=default=" + peer});

    // The server makes its own certificate, whose key then signs the accounts' tokens too.
    const auto token = std::to_string(random_bits()) + std::to_string(random_bits());
    const auto url = "https://127.0.0.1:" + api_port;
    std::ofstream{path_of("tokens.csv")} << token << ",admin,admin,system:masters\n";
    auto flags = api_server_flags(etcd, api_port, folder_.path, path_of("apiserver.key"));
    flags.insert(flags.end(), options.api_server_flags.begin(), options.api_server_flags.end());
    start("kube-apiserver", flags);
    std::ofstream{kubeconfig} << json{
        {"apiVersion", "v1"},
        {"kind", "Config"},
        {"current-context", "test"},
        {"clusters",
         {{{"name", "test"}, {"cluster", {{"server", url}, {"certificate-authority", path_of("apiserver.crt")}}}}}},
        {"users", {{{"name", "test"}, {"user", {{"token", token}}}}}},
        {"contexts",
         {{{"name", "test"}, {"context", {{"cluster", "test"}, {"user", "test"}, {"namespace", "default"}}}}}}};

    await("the API server's key", [&] { return std::filesystem::exists(path_of("apiserver.key")); });
    cluster = kubernetes::connect({.kubeconfig = kubeconfig, .on_event = {}});
    await("the API server", [&] {
      return api().get({"v1", "namespaces"}, "default") &&
             api().get({"rbac.authorization.k8s.io/v1", "clusterroles"}, "view");
    });
  }

  [[nodiscard]] kubernetes::client api() const { return kubernetes::client{cluster.value()}; }

  /// It looks for new kinds only twice a minute, so a test should name its CRDs in the options.
  void start_garbage_collector() {
    start("kube-controller-manager", {"--kubeconfig=" + kubeconfig, "--secure-port=0", "--leader-elect=false",
                                      "--controllers=garbagecollector,namespace,pvc-protection"});
  }

  void install(const json& crd) const {
    const auto reply = api().apply({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, crd, {.force = true});
    if (!reply) throw std::runtime_error{reply.error->message};
    const json& spec = member(crd, "spec");
    for (const json& version : member(spec, "versions")) {
      const kubernetes::resource kind{text_member(spec, "group") + '/' + text_member(version, "name"),
                                      text_member(member(spec, "names"), "plural")};
      if (member(version, "served") == true) await(kind.plural, [&] { return !api().list(kind).error; });
    }
  }

 private:
  struct temporary_folder {
    temporary_folder() {
      if (::mkdtemp(path.data()) == nullptr) throw std::system_error{errno, std::generic_category(), path};
    }
    temporary_folder(const temporary_folder&) = delete;
    temporary_folder& operator=(const temporary_folder&) = delete;
    ~temporary_folder() {
      std::error_code ignored;
      std::filesystem::remove_all(path, ignored);
    }
    std::string path = std::filesystem::temp_directory_path() / "tenure-XXXXXX";
  };

  [[nodiscard]] std::string path_of(const std::string& name) const { return folder_.path + '/' + name; }

  void start(const std::string& name, std::vector<std::string> flags) {
    servers_.emplace_front(name, std::move(flags), folder_.path);
  }

  template <std::predicate Test>
  void await(const std::string& what, Test is_ready) const {
    for (const auto deadline = deadline_in(std::chrono::minutes{3}); !is_ready();) {
      for (const auto& each : servers_) each.check();
      if (std::chrono::steady_clock::now() >= deadline) throw std::runtime_error{"gave up waiting for " + what};
      std::this_thread::sleep_for(std::chrono::milliseconds{50});
    }
  }

  temporary_folder folder_;
  std::list<server_process> servers_;

 public:
  const std::string kubeconfig = path_of("kubeconfig");
  std::optional<kubernetes::cluster> cluster;
};

/// The documents of a YAML or JSON file. Throws `std::runtime_error`.
inline std::vector<json> documents_in(const std::string& path) {
  std::string text;
  if (const int error = read_file(path, text, max_object_bytes); error != 0) {
    throw std::system_error{error, std::generic_category(), "cannot read " + in_quotes(path)};
  }
  json first;
  std::vector<json> documents;
  if (const auto why = parse_yaml(std::move(text), first, &documents))
    throw std::runtime_error{in_quotes(path) + ' ' + *why};
  documents.insert(documents.begin(), std::move(first));
  return documents;
}

}  // namespace tenure::detail::kube

namespace tenure::testing {

TENURE_INLINE control_plane::control_plane(const control_plane_options& options)
    : state_{std::make_shared<detail::kube::local_cluster>(options)} {
  for (const auto& each : options.crds) install(each);
  if (options.garbage_collector) state_->start_garbage_collector();
}

TENURE_INLINE kubernetes::cluster control_plane::cluster() const { return state_->cluster.value(); }
TENURE_INLINE kubernetes::client control_plane::client() const { return state_->api(); }
TENURE_INLINE std::string control_plane::kubeconfig() const { return state_->kubeconfig; }

TENURE_INLINE void control_plane::install(const std::filesystem::path& crds) const {
  std::set<std::filesystem::path> files{crds};
  if (std::filesystem::is_directory(crds)) {
    files = {std::filesystem::directory_iterator{crds}, std::filesystem::directory_iterator{}};
    std::erase_if(files, [](const auto& it) {
      return it.extension() != ".yaml" && it.extension() != ".yml" && it.extension() != ".json";
    });
  }
  bool has_any = false;
  for (const auto& file : files) {
    for (const auto& each : detail::kube::documents_in(file)) {
      if (detail::member(each, "kind") != "CustomResourceDefinition") continue;
      state_->install(each);
      has_any = true;
    }
  }
  if (!has_any) throw std::runtime_error{in_quotes(crds.native()) + " holds no CustomResourceDefinition"};
}

TENURE_INLINE void control_plane::install_one(const nlohmann::json& crd) const { state_->install(crd); }

TENURE_INLINE void control_plane::define(const kubernetes::resource& what, const fake_kind& as) const {
  const auto group = detail::kube::group_of(what.api_version);
  nlohmann::json version{{"name", what.api_version.substr(group.size() + 1)}, {"served", true}, {"storage", true}};
  version["schema"]["openAPIV3Schema"] = {{"type", "object"}, {"x-kubernetes-preserve-unknown-fields", true}};
  if (as.has_status) version["subresources"]["status"] = nlohmann::json::object();
  state_->install({{"apiVersion", "apiextensions.k8s.io/v1"},
                   {"kind", "CustomResourceDefinition"},
                   {"metadata", {{"name", what.plural + '.' + group}}},
                   {"spec",
                    {{"group", group},
                     {"scope", as.namespaced ? "Namespaced" : "Cluster"},
                     {"names", {{"plural", what.plural}, {"kind", as.kind}}},
                     {"versions", nlohmann::json::array({version})}}}});
}

}  // namespace tenure::testing
