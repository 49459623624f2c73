// examples/asio_server, as real processes.

#include <csignal>

#include <chrono>
#include <filesystem>
#include <string>

#include <boost/asio/ip/tcp.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"

namespace {

using connection = boost::asio::ip::tcp::iostream;

std::string port_of(const support::process& server) {
  const auto line = server.wait_for_text(support::stream::out, "listening on").value();
  return line.substr(line.rfind(' ') + 1);
}

/// Empty if the server has closed the connection.
std::string next_line(connection& from) {
  std::string line;
  from.expires_after(support::patience);
  std::getline(from, line);
  return line;
}

std::string ask_for_ticket(connection& server) {
  server << "ticket\n" << std::flush;
  return next_line(server);
}

}  // namespace

TEST_CASE("the Asio server stops accepting, serves the client that it has, and only then hands over") {
  const support::scratch folder;
  const support::process first{{TENURE_BIN_DIR "/asio-server", folder / "lock", folder / "counter", "0"}};
  const auto port = port_of(first);
  const support::process second{{TENURE_BIN_DIR "/asio-server", folder / "lock", folder / "counter", "0"}};
  REQUIRE(second.wait_for_text(support::stream::err, "new_leader"));
  connection slow{"127.0.0.1", port};
  REQUIRE(next_line(slow) == "hello");

  first.signal(SIGTERM);
  REQUIRE(first.wait_for_text(support::stream::out, "draining"));
  CHECK_FALSE(connection{"127.0.0.1", port});
  CHECK_FALSE(second.wait_for_text(support::stream::out, "listening on", std::chrono::milliseconds{300}));
  CHECK(ask_for_ticket(slow) == "1");
  CHECK(first.wait() == 0);

  connection next{"127.0.0.1", port_of(second)};
  REQUIRE(next_line(next) == "hello");
  CHECK(ask_for_ticket(next) == "2");
  CHECK(second.stop(SIGTERM) == 0);
}

TEST_CASE("the Asio server drops its clients when it loses the lease") {
  const support::scratch folder;
  const support::process server{{TENURE_BIN_DIR "/asio-server", folder / "lock", folder / "counter", "0"}};
  connection client{"127.0.0.1", port_of(server)};
  REQUIRE(next_line(client) == "hello");
  // A renewal that is under way may put the file back.
  REQUIRE(support::eventually([&] {
    std::filesystem::remove(folder / "lock");
    return server.out().find("draining") != std::string::npos;
  }));
  CHECK(next_line(client).empty());
  CHECK(server.stop(SIGTERM) == 0);  // A client that had been kept would have made it overrun.
  CHECK_FALSE(std::filesystem::exists(folder / "counter"));
}

TEST_CASE("the Asio server refuses a port that is none") {
  const auto result = support::run({TENURE_BIN_DIR "/asio-server", "lock", "counter", "65536"});
  CHECK(result.code == 2);
  CHECK_THAT(result.err, support::contains("\"65536\" is not a port"));
}
