// The bundled command, in a root that holds nothing else of this host's.

#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include <nlohmann/json.hpp>

#include "project/bundle/name_server.hpp"
#include "support/catch.hpp"
#include "support/command.hpp"
#include "support/fixture/control_plane.hpp"
#include "support/scratch.hpp"

namespace {

using namespace command;
using support::contains;
namespace fs = std::filesystem;

const bool is_real_root = ::geteuid() == 0;

/// Moves this process to a network that has only loopback, where port 53 is free and it may call chroot.
bool enter_own_network() {
  const auto user = std::to_string(::geteuid());
  const auto group = std::to_string(::getegid());
  if (::unshare(is_real_root ? CLONE_NEWNET : CLONE_NEWNET | CLONE_NEWUSER) != 0) return false;
  if (!is_real_root) {
    std::ofstream{"/proc/self/setgroups"} << "deny";
    std::ofstream{"/proc/self/uid_map"} << "0 " + user + " 1";
    std::ofstream{"/proc/self/gid_map"} << "0 " + group + " 1";
  }
  const tenure::detail::descriptor socket{::socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0)};
  ifreq loopback{};
  std::snprintf(loopback.ifr_name, sizeof loopback.ifr_name, "lo");
  loopback.ifr_flags = IFF_UP;
  return ::ioctl(socket.get(), SIOCSIFFLAGS, &loopback) == 0;
}

support::finished bundle(const words& arguments) {
  return support::run(words{TENURE_SOURCE_DIR "/examples/image/bundle"} + arguments,
                      {.environment = {"CXX=" TENURE_COMPILER}});
}

}  // namespace

TEST_CASE("a bundle is never made over other files, or from what is no program") {
  const support::scratch folder;
  const auto precious = folder.write("tenure", "precious");
  CHECK_THAT(bundle({"--from", path, folder.path()}).err, contains("is not an empty folder"));
  CHECK(support::read_file(precious) == "precious");
  CHECK_THAT(bundle({"--from", precious, folder / "new"}).err, contains("is not a program"));
  CHECK_THAT(bundle({"--from", path}).err, contains("usage"));
  CHECK_FALSE(fs::exists(folder / "new"));
}

TEST_CASE("a bundle that was moved to an empty root finds the API server by DNS, verifies it, and leads") {
  if (!enter_own_network()) {
    std::perror("Skipped, since this process may not have a network namespace of its own");
    std::exit(std::getenv("CI") != nullptr && std::getenv("CI") == std::string{"true"} ? 1 : 77);
  }
  ::umask(022);
  const support::scratch outside;
  const support::scratch root;
  const auto made = bundle({"--from", path, outside / "as built"});
  INFO(made.err);
  REQUIRE(made.code == 0);
  fs::rename(outside / "as built", root / "some where");
  fs::create_directory(root / "bin");
  fs::create_symlink("../some where/tenure", root / "bin/tenure");
  fs::permissions(root.path(), fs::perms::others_exec | fs::perms::others_read, fs::perm_options::add);

  const std::string host = "api.tenure.test";
  const support::authority issuer;
  const auto certificate = issuer.issue_server("DNS:" + host);
  const support::control_plane server{{"--tls-sni-cert-key=" + certificate.certificate + ',' + certificate.key}};
  const shipping::name_server names;

  // All that a pod is given.
  const std::string account = "var/run/secrets/kubernetes.io/serviceaccount/";
  const auto space = server.new_namespace();
  root.write("etc/resolv.conf", std::string{"nameserver "} + shipping::name_server::address + '\n');
  root.write(account + "token", server.service_account(space, "app"));
  root.write(account + "namespace", space);
  root.write(account + "ca.crt", support::read_file(issuer.file()));
  const auto in_root = [&](const words& arguments) {
    const words empty_environment{"env", "-i", "PATH=/bin", "KUBERNETES_SERVICE_HOST=" + host,
                                  "KUBERNETES_SERVICE_PORT=" + std::to_string(server.port())};
    const auto user = is_real_root ? words{"--userspec=65532:65532"} : words{};
    const auto chroot = support::find_program("chroot").value_or("/usr/sbin/chroot");
    return support::run(empty_environment + words{chroot} + user + words{root.path(), "tenure"} + arguments);
  };

  const auto led = in_root({"run", "job", "--identity=pod", "--", "tenure", "list", "-o", "json"});
  INFO(led.err);
  REQUIRE(led.code == 0);
  CHECK(nlohmann::json::parse(led.out).at("leases").at(0).at("holder") == "pod");
  CHECK(server.request("GET", support::lease_path(space, "job"))
            .json()
            .at("spec")
            .at("holderIdentity")
            .get<std::string>()
            .empty());

  root.write(account + "ca.crt", support::read_file(server.client_ca().file()));
  CHECK_THAT(in_root({"status", "job"}).err, contains("certificate"));
  fs::remove(root / "etc/resolv.conf");
  CHECK_THAT(in_root({"status", "job"}).err, contains("resolve"));
  fs::remove_all(root / "some where/lib");
  CHECK_THAT(in_root({"--version"}).err, contains("copy the whole folder"));
}
