#pragma once

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <fstream>
#include <future>
#include <list>
#include <optional>
#include <set>
#include <thread>

#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <tenure/detail/config.hpp>
#include <tenure/detail/os/process.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/os/thread.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/control_plane.hpp>
#include <tenure/kubernetes/detail/cache/metadata.hpp>
#include <tenure/kubernetes/detail/config/yaml.hpp>
#include <tenure/kubernetes/detail/fake/api_server_flags.hpp>
#include <tenure/manager/detail/tcp_listener.hpp>

namespace tenure::detail::kube {

/// A server that is killed with this object, or with this process. The kernel does that when the thread that started it
/// ends, so a thread of its own starts it and waits for it.
class server_process {
 public:
  /// Its output goes to a file in `folder`. Throws `std::runtime_error`.
  server_process(const std::string& name, std::vector<std::string> flags, const std::filesystem::path& folder)
      : name_{name}, log_{folder / (name + ".log")} {
    flags.insert(flags.begin(), find_program(name));
    std::promise<pid_t> started;
    auto id = started.get_future();
    waiter_ = start_thread("tenure-server", [this, flags, started = std::move(started)]() mutable {
      const pid_t child = launch(flags);
      started.set_value(child);
      // It stays a zombie, so that its id is its own until the destructor has used it.
      for (siginfo_t end{};
           child > 0 && ::waitid(P_PID, static_cast<id_t>(child), &end, WEXITED | WNOWAIT) != 0 && errno == EINTR;) {
      }
      has_ended_ = true;
    });
    id_ = id.get();
  }

  server_process(const server_process&) = delete;
  server_process& operator=(const server_process&) = delete;

  ~server_process() {
    if (id_ > 0) ::kill(id_, SIGKILL);
    waiter_.join();
    if (id_ > 0) ::waitpid(id_, nullptr, 0);
  }

  /// Throws `std::runtime_error`, with the end of its log, if it has ended.
  void check() const {
    if (!has_ended_) return;
    constexpr std::size_t shown = 2000;
    std::string log;
    static_cast<void>(read_file(log_, log, std::size_t{64} << 20U));
    throw std::runtime_error{name_ + " has ended. Its log ends:\n" +
                             log.substr(log.size() - std::min(log.size(), shown))};
  }

 private:
  static std::string find_program(const std::string& name) {
    for (const char* variable : {"KUBEBUILDER_ASSETS", "PATH"}) {
      const char* const folders = std::getenv(variable);
      for (std::string_view rest = folders != nullptr ? folders : ""; !rest.empty();) {
        auto path = std::string{take_field(rest, ':')} + '/' + name;
        if (::access(path.c_str(), X_OK) == 0) return path;
      }
    }
    throw std::runtime_error{"a control plane needs " + name + "; put it in PATH, or in the folder KUBEBUILDER_ASSETS"};
  }

  /// It gets none of our environment, in which a proxy or a setting of etcd's could lead it astray.
  pid_t launch(std::vector<std::string>& words) const {
    std::vector<char*> arguments(words.size() + 1);
    for (std::size_t i = 0; i < words.size(); ++i) arguments[i] = words[i].data();
    const descriptor log{::open(log_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600)};
    const pid_t parent = ::getpid();
    const pid_t child = ::fork();
    if (child != 0) return child;
    ::prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) ::dup2(log.get(), stream);
    if (::getppid() == parent) ::execve(arguments.front(), arguments.data(), &arguments.back());
    ::_exit(EXIT_FAILURE);
  }

  std::string name_;
  std::string log_;
  std::atomic<bool> has_ended_{false};
  std::thread waiter_;
  pid_t id_ = 0;
};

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

TENURE_INLINE json definition_without_schema(const kubernetes::resource& what, const testing::fake_kind& as) {
  const auto group = group_of(what.api_version);
  json version{{"name", what.api_version.substr(group.size() + 1)}, {"served", true}, {"storage", true}};
  version["schema"]["openAPIV3Schema"] = {{"type", "object"}, {"x-kubernetes-preserve-unknown-fields", true}};
  if (as.has_status) version["subresources"]["status"] = json::object();
  return {{"apiVersion", "apiextensions.k8s.io/v1"},
          {"kind", "CustomResourceDefinition"},
          {"metadata", {{"name", what.plural + '.' + group}}},
          {"spec",
           {{"group", group},
            {"scope", as.namespaced ? "Namespaced" : "Cluster"},
            {"names", {{"plural", what.plural}, {"kind", as.kind}}},
            {"versions", json::array({version})}}}};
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
  state_->install(detail::kube::definition_without_schema(what, as));
}

}  // namespace tenure::testing
