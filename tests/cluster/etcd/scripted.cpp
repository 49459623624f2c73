// The etcd lock's choice of member and its logins, with each reply given by hand.

#include <chrono>
#include <cstddef>
#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/etcd/detail/key_stream.hpp>
#include <tenure/etcd/detail/stored_key.hpp>

#include "simulation/etcd/error_replies.hpp"
#include "support/catch.hpp"

namespace etcd_script {

using namespace std::chrono_literals;
using support::contains;
namespace etcd = tenure::detail::etcd;
namespace http = tenure::detail::http;
namespace errors = simulation::etcd::errors;
using simulation::etcd::http_reply;

inline const http_reply fine{200, R"({"header":{"revision":"7"},"succeeded":true})"};

inline http_reply token_reply(const std::string& token) {
  return {200, R"({"header":{"revision":"7"},"token":")" + token + "\"}"};
}

/// Keeps requests until the test answers them.
struct script {
  struct request {
    std::size_t member;
    std::shared_ptr<http::exchange> exchange;
  };

  struct holding_transport final : etcd::transport {
    holding_transport(script& of, std::size_t count) : owner{of}, size{count} {}
    [[nodiscard]] std::size_t member_count() const noexcept override { return size; }
    [[nodiscard]] etcd::time_point deadline_in(tenure::duration limit) const noexcept override {
      return owner.now + limit;
    }
    void submit(std::size_t member, std::shared_ptr<http::exchange> next) override {
      owner.open.push_back({member, std::move(next)});
    }
    void cancel(std::size_t /*member*/, http::exchange& /*stream*/) noexcept override {}
    script& owner;
    std::size_t size;
  };

  explicit script(std::size_t size, std::optional<etcd::account> user = std::nullopt)
      : members{std::make_shared<etcd::gateway>(std::make_unique<holding_transport>(*this, size), std::move(user))} {}

  [[nodiscard]] std::shared_ptr<etcd::stored_key> key() const {
    return std::make_shared<etcd::stored_key>(members, "/k");
  }

  void write(const std::shared_ptr<etcd::stored_key>& to) {
    to->create({}, now + 8s, tenure::write_reply{[this](const tenure::write_result& result) {
                 const auto* fault = std::get_if<tenure::failure>(&result);
                 results.push_back(fault != nullptr ? fault->message : "written");
               }});
  }

  /// Each open request, as its member, the end of its path and its token.
  [[nodiscard]] std::string pending() const {
    std::string text;
    for (const auto& [member, exchange] : open) {
      text += std::to_string(member) + exchange->path.substr(exchange->path.rfind('/'));
      text += (exchange->authorization.empty() ? "" : '+' + exchange->authorization) + ' ';
    }
    return text;
  }

  void finish(std::size_t index, const http::response& reply) {
    const auto exchange = open.at(index).exchange;
    open.erase(open.begin() + static_cast<std::ptrdiff_t>(index));
    exchange->on_done(reply);
  }

  void answer(std::size_t index, const http_reply& reply, bool resent = false) {
    finish(index, {.status = reply.status, .body = reply.body, .resent = resent, .via = &route});
  }

  etcd::time_point now{1h};
  http::route route;
  std::deque<request> open;
  std::vector<std::string> results;
  std::shared_ptr<etcd::gateway> members;
};

inline etcd::account app() { return {"app", "SECRET"}; }

TEST_CASE("an endpoint that answers promptly and is not etcd is passed over") {
  script run{2};
  const http_reply other{200, GENERATE("<html>Welcome</html>", "{}", "")};
  const auto key = run.key();
  run.write(key);
  run.answer(0, other);
  run.answer(0, fine);
  REQUIRE(run.pending() == "0/range 1/txn ");
  run.answer(1, other);
  CHECK_THAT(run.results.at(0), contains("not what etcd's JSON gateway sends"));
}

TEST_CASE("a search asks a member again while it waits for a silent one") {
  script run{2};
  run.write(run.key());
  run.now += 1s;  // For so long the first search waits for every member.
  run.answer(1, errors::leader_changed);
  REQUIRE(run.pending() == "0/range 1/range ");
  CHECK(run.open.back().exchange->not_before == run.now + 500ms);
  SECTION("and takes it once it has a leader") {
    run.answer(1, fine);
    CHECK(run.pending() == "0/range 1/txn ");
  }
  SECTION("and fails once all have failed") {
    run.answer(0, errors::no_leader);
    CHECK_THAT(run.results.at(0), contains("no leader") && contains("leader changed"));
    run.answer(0, fine);
    CHECK(run.pending().empty());
  }
}

TEST_CASE("a write beside an open one looks for a member, and the one after it does not") {
  script run{2};
  const auto key = run.key();
  run.write(key);
  run.now += 1s;
  run.answer(0, fine);
  run.answer(0, fine);
  run.write(key);
  REQUIRE(run.pending() == "0/txn 0/range 1/range ");
  SECTION("if one was found") {
    run.answer(2, fine);
    run.answer(2, fine);
    run.write(key);
    CHECK(run.pending() == "0/txn 0/range 1/txn ");
  }
  SECTION("but it does if none was") {
    run.answer(1, errors::no_leader);
    run.answer(1, errors::no_leader);
    run.write(key);
    CHECK(run.pending() == "0/txn 0/range 0/range 1/range ");
  }
}

TEST_CASE("a write that may have been applied is not repeated, and the next one looks for a member") {
  script run{2};
  const auto key = run.key();
  run.write(key);
  run.now += 1s;
  run.answer(0, fine);
  run.answer(0, fine);
  REQUIRE(run.pending() == "0/txn ");
  run.answer(0, errors::timed_out);
  CHECK(run.pending().empty());
  run.write(key);
  CHECK(run.pending() == "0/range 1/range ");
}

TEST_CASE("a restored cluster is not taken for two, but a member that the restore left out is") {
  const auto from_cluster = [](const std::string& id) {
    return http_reply{200, R"({"header":{"revision":"7","cluster_id":")" + id + R"("},"succeeded":true})"};
  };
  script run{2};
  const auto key = run.key();
  run.write(key);
  run.answer(0, from_cluster("1"));
  run.answer(0, from_cluster("1"));
  REQUIRE(run.pending() == "0/range 0/txn ");
  run.answer(1, from_cluster("2"));
  CHECK(run.results.at(0) == "written");

  run.write(key);
  run.write(key);
  REQUIRE(run.pending() == "0/range 0/txn 0/range 1/range ");
  run.answer(3, from_cluster("1"));
  run.answer(2, from_cluster("2"));
  CHECK_THAT(run.results.at(1), contains("different values of cluster_id"));
}

TEST_CASE("many keys share one login, but not one that has been open for long") {
  script run{1, app()};
  for (int i = 0; i < 3; ++i) run.write(run.key());
  REQUIRE(run.pending() == "0/authenticate ");
  run.answer(0, token_reply("a"));
  run.answer(0, errors::invalid_token);
  run.answer(0, errors::invalid_token);
  REQUIRE(run.pending() == "0/txn+a 0/authenticate ");
  run.now += 2s;
  run.write(run.key());
  REQUIRE(run.pending() == "0/txn+a 0/authenticate 0/authenticate ");
  run.answer(2, token_reply("b"));
  run.answer(0, errors::invalid_token);  // Said of a token that has been replaced.
  CHECK(run.pending() == "0/authenticate 0/txn+b 0/txn+b ");
}

TEST_CASE("a refused write is sent again only a few times, and never if a copy may have been applied") {
  script run{1, app()};
  run.write(run.key());
  const bool resent = GENERATE(false, true);
  int sent = 0;
  for (; !run.open.empty() && sent < 100; ++sent) {
    run.answer(0, token_reply("a"));
    run.answer(0, errors::old_token.front(), resent);
  }
  CHECK(sent == (resent ? 1 : 4));
  CHECK(run.results.size() == 1);
}

TEST_CASE("a token with which a read hangs is not used again") {
  script run{1, app()};
  const auto key = run.key();
  key->read(run.now + 1s, [](const etcd::key_state&) {});
  run.answer(0, token_reply("a"));
  run.finish(0, {.fault = tenure::failure{tenure::errc::timed_out}});
  run.write(key);
  CHECK(run.pending() == "0/authenticate ");
}

TEST_CASE("a server that echoes a request shows neither the password nor the token") {
  script run{1, app()};
  run.write(run.key());
  run.answer(0, {502, "cannot pass on " + run.open.front().exchange->body});
  run.write(run.key());
  run.answer(0, token_reply("SECRET.1"));
  run.answer(0, {502, "cannot pass on Authorization: SECRET.1"});
  CHECK_THAT(run.results.at(0), contains(R"(cannot log in as "app")") && contains("502") && !contains("SECRET"));
  CHECK_THAT(run.results.at(1), contains("cannot pass on") && !contains("SECRET"));
}

TEST_CASE("an address that hangs up may serve only gRPC, unless it has ever answered") {
  script run{1};
  const http::response hung_up{.fault = tenure::failure{tenure::errc::unavailable, "lost the connection", true}};
  for (int i = 0; i < 3; ++i) run.write(run.key());
  run.finish(0, hung_up);
  run.answer(0, fine);
  run.finish(0, hung_up);
  CHECK_THAT(run.results.at(0), contains("--listen-client-http-urls"));
  CHECK(run.results.at(2) == "lost the connection");
}

TEST_CASE("a watch whose token is refused opens again from the same revision, and says nothing") {
  script run{1, app()};
  int reports = 0;
  const auto stream =
      etcd::key_stream::open(run.key(), tenure::watch_sink{[&](const tenure::read_result&) { ++reports; }});
  run.answer(0, token_reply("a"));
  run.answer(0, fine);
  const auto first = run.open.at(0).exchange;
  const auto reason = errors::watch_refusals.at(GENERATE(0U, 1U));
  CHECK_FALSE(first->on_line(R"({"result":{"created":true,"canceled":true,"cancel_reason":")" + reason + "\"}}"));
  run.finish(0, {.fault = tenure::failure{}});
  run.answer(0, token_reply("b"));
  REQUIRE(run.pending() == "0/watch+b ");
  CHECK(run.open.front().exchange->body == first->body);
  CHECK(reports == 1);
}

}  // namespace etcd_script
