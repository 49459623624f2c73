#pragma once

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "../agenda.hpp"
#include "../remote_store.hpp"
#include "json_api.hpp"
#include "users.hpp"

namespace simulation::etcd {

/// A client's connection, as a member sees it.
class connection {
 public:
  virtual ~connection() = default;
  [[nodiscard]] virtual bool is_open() const = 0;
  virtual void answer(http_reply reply) = 0;
  virtual void push(std::string line, bool is_last) = 0;  ///< After the last line, the stream stays open but idle.
  virtual void reset() = 0;
  virtual void on_commit() = 0;  ///< For the audit: its request has made the newest revision.
};

enum class health : std::uint8_t {
  sound,
  lagging,  ///< It votes and forwards proposals, but applies nothing.
  cut_off,  ///< From its peers. Clients still reach it.
  frozen,
  dead,
};

/// One etcd server: what it does with requests and watches, given whether it is in touch with a leader.
class member {
 public:
  health state = health::sound;

  member(const stage& on, agenda& plans, keyspace& keys, users& accounts, duration election_timeout)
      : on_{on}, plans_{plans}, keys_{keys}, users_{accounts}, election_timeout_{election_timeout} {}

  void accept(const std::string& path, const std::string& body, const std::string& token,
              std::shared_ptr<connection> client) {
    if (state == health::dead) return client->reset();
    if (path == "/v3/maintenance/status") return client->answer({200, '{' + header(keys_.revision()) + '}'});
    tasks_.push_back({verb_at(path), json::parse(body, nullptr, false), token, std::move(client)});
  }

  /// Reads that wait for the old leader are refused.
  void on_new_leader() {
    for (auto& each : tasks_) {
      if (each.kind == verb::range && each.gives_up_at != forever) each.outcome = errors::leader_changed;
    }
  }

  void set_in_touch(bool in_touch) {
    if (in_touch) {
      alone_since_ = forever;
    } else if (alone_since_ == forever) {
      alone_since_ = on_.now();
      wake_at(alone_since_ + watch_patience());
    }
  }

  void serve_requests() {
    if (state == health::frozen || state == health::dead) return;
    std::vector<task> open;
    for (auto& each : tasks_) {
      if (!advance(each)) open.push_back(std::move(each));
    }
    tasks_ = std::move(open);
  }

  void serve_watches() {
    if (state == health::frozen || state == health::dead) return;
    if (is_current()) applied_ = keys_.revision();
    for (auto& each : watches_) feed(each);
    std::erase_if(watches_, [](const watch& each) { return !each.client || !each.client->is_open(); });
  }

  /// Breaks its connections, and forgets the tokens. A proposal in its log may commit after it restarts.
  void kill() {
    state = health::dead;
    first_known_token_ = users_.tokens_issued();
    for (const auto& each : std::exchange(watches_, {})) each.client->reset();
    for (auto& each : tasks_) {
      if (!std::exchange(each.answered, true)) each.client->reset();
    }
    std::erase_if(tasks_, [](const task& each) { return !each.may_commit(); });
  }

 private:
  enum class verb : std::uint8_t { range, txn, watch, login };

  struct task {
    verb kind;
    json asked;
    std::string token;
    std::shared_ptr<connection> client;
    true_time gives_up_at = forever;  // Until it has begun.
    bool dropped = false;
    bool answered = false;
    std::optional<http_reply> outcome{};

    [[nodiscard]] bool may_commit() const {
      return kind == verb::txn && gives_up_at != forever && !dropped && !outcome;
    }
  };

  struct watch {
    std::string key;
    std::uint64_t next_revision;
    std::shared_ptr<connection> client;
  };

  static verb verb_at(const std::string& path) {
    if (path == "/v3/kv/range") return verb::range;
    if (path == "/v3/kv/txn") return verb::txn;
    if (path == "/v3/watch") return verb::watch;
    require(path == "/v3/auth/authenticate", "etcd: the model lacks a path");
    return verb::login;
  }

  [[nodiscard]] std::optional<http_reply> refusal_of(const task& work) const {
    return users_.refusal_of(work.token, first_known_token_);
  }

  [[nodiscard]] duration watch_patience() const { return 4 * election_timeout_; }
  [[nodiscard]] bool is_in_touch() const { return alone_since_ == forever; }
  [[nodiscard]] bool is_current() const { return is_in_touch() && state == health::sound; }
  [[nodiscard]] bool is_alone_for(duration span) const { return !is_in_touch() && on_.now() >= alone_since_ + span; }

  /// Members are served after every move.
  void wake_at(true_time when) {
    plans_.at(when, [] {});
  }

  /// True once nothing more can come of `work`.
  bool advance(task& work) {
    const bool is_new = work.gives_up_at == forever;
    if (is_new && serves_at_once(work)) return true;
    if (is_new) {
      work.gives_up_at = on_.now() + 5s + 2 * election_timeout_;
      work.dropped = work.kind == verb::txn && !is_in_touch() && on_.roll.percent(50);
    }
    if (work.may_commit() && is_in_touch()) {
      const auto before = keys_.revision();
      work.outcome = transact(keys_, work.asked);
      if (keys_.revision() != before) work.client->on_commit();
    }
    if (work.kind == verb::range && is_current() && !work.outcome) {
      work.outcome = refusal_of(work).value_or(http_reply{200, range(keys_, work.asked, keys_.revision())});
    }
    if (work.kind == verb::login && is_current()) work.outcome = users_.log_in(work.asked, keys_.revision());

    const bool is_ready = work.outcome && is_current();
    if ((is_ready || on_.now() >= work.gives_up_at) && !std::exchange(work.answered, true)) {
      work.client->answer(is_ready ? *work.outcome : errors::timed_out);
    }
    if (is_new && !work.answered) wake_at(work.gives_up_at);
    return work.answered && !work.may_commit();
  }

  /// Handles what needs no quorum. Every request is taken to carry the header that demands a leader.
  bool serves_at_once(const task& work) {
    require(work.asked.is_object(), "etcd: a request is not a JSON object");
    if (is_current()) applied_ = keys_.revision();
    if (is_alone_for(2 * election_timeout_)) {
      work.client->answer(work.kind == verb::watch ? http_reply{503, errors::no_leader_line} : errors::no_leader);
    } else if (work.kind == verb::login) {
      require(work.token.empty(), "etcd: a login carries a token, and would be refused for it");
      return false;
    } else if (work.kind == verb::txn && refusal_of(work)) {
      work.client->answer(*refusal_of(work));
    } else if (work.kind == verb::watch && refusal_of(work)) {
      const auto fields = R"("created":true,"canceled":true,"cancel_reason":")" + users_.watch_refusal() + '"';
      work.client->push(watch_line(applied_, fields), true);
    } else if (work.kind == verb::watch) {
      require_only(work.asked, {"create_request"});
      const auto& asked = work.asked.at("create_request");
      require_only(asked, {"key", "start_revision"});
      const auto start = number_in(asked, "start_revision");
      watches_.push_back({text_in(asked, "key"), start == 0 ? applied_ + 1 : start, work.client});
      work.client->push(watch_line(applied_, R"("created":true)"), false);
    } else if (work.asked.value("serializable", false)) {
      work.client->answer({200, range(keys_, work.asked, applied_)});
    } else {
      return false;
    }
    return true;
  }

  void feed(watch& one) {
    if (is_alone_for(watch_patience())) return std::exchange(one.client, {})->answer({200, errors::no_leader_line});
    if (one.next_revision < keys_.compacted && keys_.compacted <= applied_) {
      const auto line = watch_line(0, R"("canceled":true)" + number_field("compact_revision", keys_.compacted));
      return std::exchange(one.client, {})->push(line, true);
    }
    std::string events;
    for (auto& at = one.next_revision; at <= applied_; ++at) {
      if (at == keyspace::first_revision || keys_.change_at(at).key != one.key) continue;
      // etcd 3.4 forgets a deletion at the very revision of a compaction, and does not say so.
      if (at == keys_.compacted && !keys_.change_at(at).exists()) continue;
      events += (events.empty() ? "" : ",") + event_text(keys_.change_at(at));
    }
    if (!events.empty()) one.client->push(watch_line(applied_, R"("events":[)" + events + ']'), false);
  }

  stage on_;
  agenda& plans_;
  keyspace& keys_;
  users& users_;
  std::size_t first_known_token_ = 0;
  duration election_timeout_;
  true_time alone_since_ = forever;
  std::uint64_t applied_ = keyspace::first_revision;
  std::vector<task> tasks_;
  std::vector<watch> watches_;
};

}  // namespace simulation::etcd
