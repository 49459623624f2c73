// The examples that need no cluster.

#include <arpa/inet.h>
#include <sys/socket.h>
#include <csignal>

#include <array>
#include <string>

#include <tenure/detail/os/descriptor.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

namespace {

using support::stream;

std::string port_of(const support::process& server) {
  const auto line = server.wait_for_text(stream::out, "listening on").value();
  return std::to_string(std::stoi(line.substr(line.rfind(' '))));
}

std::string ask(const support::process& server) {
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
  address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(port_of(server))));
  const tenure::detail::descriptor client{::socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)};
  REQUIRE(::connect(client.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0);
  std::array<char, 64> reply{};
  REQUIRE(::recv(client.get(), reply.data(), reply.size() - 1, MSG_WAITALL) > 0);
  return reply.data();
}

}  // namespace

TEST_CASE("the passive server goes on from the state that the active one saved") {
  const support::scratch folder;
  const std::vector<std::string> command{TENURE_BIN_DIR "/active-passive", folder / "lock", folder / "counter"};
  const support::process first{command};
  REQUIRE(first.wait_for_text(stream::out, "[server] active"));
  const support::process second{command};
  CHECK(ask(first) == "1\n");
  REQUIRE(second.wait_for_text(stream::out, " leads"));
  CHECK(ask(second) == "redirect 127.0.0.1:" + port_of(first) + '\n');
  CHECK(ask(first) == "2\n");

  CHECK(first.stop(SIGTERM) == 0);
  CHECK(first.err().empty());
  REQUIRE(second.wait_for_text(stream::out, "[server] active"));
  CHECK(ask(second) == "3\n");
  CHECK(second.stop(SIGINT) == 0);
  CHECK(support::read_file(folder / "counter") == "3\n");
}

TEST_CASE("the demo shows a planned handover, a stop, a crash with a witness, and a dead node") {
  const auto result = support::run({TENURE_SOURCE_DIR "/examples/demo/run", "--programs", TENURE_BIN_DIR});
  CHECK(result.code == 0);
  CHECK_THAT(result.out, support::contains("ms after the last leader's work ended"));
  CHECK_THAT(result.out, support::contains("a  is asked by `tenure handover`"));
  CHECK_THAT(result.out, support::contains("c  gets SIGTERM"));
  CHECK_THAT(result.out, support::contains("ms after the crash with a witness"));
  CHECK_THAT(result.out, support::contains("ms after the node died"));
}

TEST_CASE("a corrupt lock file is reported and left as it is") {
  const support::scratch folder;
  const support::process contender{
      {TENURE_BIN_DIR "/contender", "--name=x", "--lock-file", folder.write("lock", "not a lock")}};
  CHECK(contender.wait_for_text(stream::err, "cannot read the lease"));
  CHECK(contender.stop(SIGTERM) == 0);
  CHECK(contender.out().empty());
  CHECK(support::read_file(folder / "lock") == "not a lock");
}
