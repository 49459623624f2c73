#pragma once

#include <filesystem>
#include <stdexcept>
#include <string>
#include <vector>

#include "probes.hpp"
#include "support/fixture/process.hpp"

// Nodes on a network of their own. Use them only in a network namespace that this process was started in for that.

namespace bench {

inline void run_script(std::vector<std::string> launcher, const std::string& script) {
  launcher.insert(launcher.end(), {"sh", "-ec", "PATH=$PATH:/usr/sbin:/sbin; " + script});
  const auto done = support::run(launcher);
  if (done.code != 0) throw std::runtime_error{"`" + script + "` failed: " + done.err};
}

/// A bridge, over which the nodes also reach this namespace's 127.0.0.1, where the API server is.
/// Without a hardware address of its own it would take a node's, and one cut would disturb all the others.
inline void make_network() {
  run_script({},
             "ip link add bridge0 address 02:00:00:00:00:01 type bridge; ip address add 10.77.0.1/24 dev bridge0; ip "
             "link set bridge0 up;"
             "echo 1 >/proc/sys/net/ipv4/conf/bridge0/route_localnet");
}

/// A network namespace with a link to the bridge.
class node {
 public:
  /// `number` is from 2 to 254.
  explicit node(int number) : link_{"node" + std::to_string(number)}, address_{"10.77.0." + std::to_string(number)} {
    holder_.wait_for_text(support::stream::out, "made");
    run_script({}, "ip link add " + link_ + " type veth peer name eth0 netns " + std::to_string(holder_.id()) +
                       "; ip link set " + link_ + " up");
    connect();
    run_script(launcher(),
               "ip address add " + address_ +
                   "/24 dev eth0; ip link set eth0 up;"
                   "echo 1 >/proc/sys/net/ipv4/conf/eth0/route_localnet; ip route add 127.0.0.1 via 10.77.0.1");
  }

  [[nodiscard]] const std::string& address() const { return address_; }
  [[nodiscard]] std::vector<std::string> launcher() const {
    return {"nsenter", "--net=" + (proc_of(holder_) / "ns/net").string()};
  }

  /// Its packets vanish both ways, and nothing tells either side.
  void cut() const { run_script({}, "ip link set " + link_ + " nomaster"); }
  void connect() const { run_script({}, "ip link set " + link_ + " master bridge0"); }

 private:
  std::string link_;
  std::string address_;
  support::process holder_{{"unshare", "--net", "sh", "-c", "echo made; exec sleep infinity"}};
};

}  // namespace bench
