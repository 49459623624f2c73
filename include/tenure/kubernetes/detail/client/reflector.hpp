#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/os/process.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/kubernetes/detail/client/reply_reader.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>

namespace tenure::detail::kube {

/// Lists, then watches from the list's version, and lists again when the server no longer has that version, or has yet
/// to reach it. It decides on one request after another, which a `reflector_loop` sends. It keeps no object.
///
/// Every list is at least as new as the store was when it began. A *thrifty* reflector spares etcd where it can: it
/// asks for a streaming list, and failing that, has a large list answered by a watch cache that has caught up.
///
/// A dead watch looks like a quiet one, and so does a watch from a version in the future. So each watch is short, and
/// the server's ending it on time shows that it was alive. Unless it brought something, the store's version is asked
/// for before the next.
class reflector {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// With the time that a connection gets beyond this, and one to open another, it fits into 20 s.
  static constexpr std::chrono::seconds longest_watch{11};

  reflector(kubernetes::resource what, kubernetes::list_options which, reflector_sink& sink, bool is_thrifty)
      : what_{std::move(what)}, which_{std::move(which)}, sink_{sink}, is_thrifty_{is_thrifty && !names_one()} {
    list_afresh();
  }

  /// When to `begin` the next request.
  [[nodiscard]] time_point due_at() const noexcept { return due_at_; }
  [[nodiscard]] bool is_listed() const noexcept { return step_ == step::probe || step_ == step::watch; }

  /// What it reported of the last request.
  [[nodiscard]] const std::optional<failure>& fault() const noexcept { return fault_; }

  /// These two are for a caller that polls.
  void skip_probe() { step_ = step_ == step::probe ? step::watch : step_; }
  void list_afresh() {
    may_stream_ = may_use_watch_cache_ = is_thrifty_;
    list_again();
  }

  [[nodiscard]] const api_request& begin(const std::stop_token& stop) {
    began_ = std::chrono::steady_clock::now();
    has_heard_ = false;
    fault_.reset();
    const bool is_list = step_ == step::streaming_list || step_ == step::cached_list || step_ == step::page;
    if (is_list && position_.empty()) sink_.list_began();
    auto next = next_request();
    next.stop = stop;
    return reader_.emplace(std::move(next), is_list || step_ == step::watch ? &sink_ : nullptr).request();
  }

  /// Between `begin` and `end`.
  [[nodiscard]] const api_request& request() const { return reader_->request(); }

  /// False if the stream is to be closed, and to `end` with the status 200.
  bool take(std::string_view bytes) {
    const bool goes_on = reader_->add(bytes);
    if (step_ != step::watch) has_heard_ = true;
    if (step_ != step::watch || reader_->version.empty()) return goes_on;
    const auto before = reached_;
    reach(std::exchange(reader_->version, {}));
    if (reached_ > before) probe_fault_.reset();  // That shows all that a probe could.
    if (!probe_fault_ && goes_on) sink_.current();
    has_heard_ = true;
    return goes_on;
  }

  void end(kubernetes::response reply) {
    if (reply && reply.status == 200 && request().verb == "list" && !reader_->fault) reply.body = reader_->envelope();
    if (reply) reply.error = reader_->fault;
    switch (step_) {
      case step::streaming_list: end_streaming_list(reply); break;
      case step::count: end_count(reply); break;
      case step::ask_watch_cache: end_asking(reply); break;
      case step::cached_list:
      case step::page: end_list(reply); break;
      case step::probe: end_probe(reply); break;
      case step::watch: end_watch(reply); break;
    }
    reader_.reset();
  }

 private:
  enum class step : std::uint8_t { streaming_list, count, ask_watch_cache, cached_list, page, probe, watch };

  /// Short, since the watch waits for the answer, and the request may go out on a connection that is dead.
  static constexpr duration shortest_probe = std::chrono::seconds{3};

  static constexpr unsigned most_put_off = 10;

  /// A right may be limited to one name.
  [[nodiscard]] bool names_one() const { return which_.field_selector.find("metadata.name=") != std::string::npos; }

  [[nodiscard]] api_request next_request() {
    using std::chrono::seconds;
    if (step_ == step::probe || step_ == step::ask_watch_cache) return probe_request();
    const bool is_watch = step_ == step::watch || step_ == step::streaming_list;
    auto request = selecting(is_watch ? "watch" : "list", what_, which_, {});
    request.deadline = deadline_in(std::chrono::minutes{1});
    auto& query = request.query;
    if (is_watch) query["allowWatchBookmarks"] = "true";
    if (step_ == step::streaming_list) query["sendInitialEvents"] = "true";
    if (step_ == step::streaming_list || step_ == step::cached_list) query["resourceVersionMatch"] = "NotOlderThan";
    if (step_ == step::cached_list) query["resourceVersion"] = least_version_.to_string();
    if (step_ == step::page) query["limit"] = std::to_string(which_.page_size);
    if (!position_.empty()) query["continue"] = position_;
    if (step_ == step::count) {
      // The server says how many are left only if there is no selector.
      query = {{"limit", "1"}};
      request.target.metadata_only = true;
    }
    if (step_ == step::watch) {
      query["resourceVersion"] = version_;
      // After trouble, a brief one shows soon that all is well again.
      request.lifetime = was_sound_ ? random_.between(longest_watch - seconds{3}, longest_watch) : seconds{2};
    }
    return request;
  }

  /// Asks which version the store, or the server's watch cache, has reached. It lists one name that no object has,
  /// which the server answers from one key. That needs only the right to `list` the collection.
  [[nodiscard]] api_request probe_request() const {
    api_request request{.verb = "list", .target = what_, .deadline = began_ + probe_limit_};
    request.query["fieldSelector"] = names_one() ? which_.field_selector : "metadata.name=tenure-version-probe";
    request.query["limit"] = "1";
    if (step_ == step::ask_watch_cache) request.query["resourceVersion"] = "0";
    // Without a namespace, etcd would be searched for that name in all of them.
    if (step_ == step::probe && guesses_scope_) request.target.namespace_name = "default";
    return request;
  }

  void list_again() {
    put_off_ = 0;
    position_.clear();
    version_.clear();
    step_ = may_stream_ ? step::streaming_list : may_use_watch_cache_ ? step::count : step::page;
  }

  /// A way to list has failed. Unless no other would fare better just now, the next is tried at once.
  void give_way(bool& may_try_again, const kubernetes::response& reply) {
    const bool is_unreachable =
        reply.status == 0 && !has_heard_ && (!reply.error || reply.error->code != errc::timed_out);
    const bool is_general = is_unreachable || reply.status == 401 || reply.status == 404 || reply.status == 429;
    may_try_again = is_general;
    list_again();
    if (is_general || reply.status == 0) pause_after(reply);
  }

  void end_streaming_list(const kubernetes::response& reply) {
    reader_->has_all_initial ? finish_list(reader_->version) : give_way(may_stream_, reply);
  }

  void end_count(const kubernetes::response& reply) {
    if (reply.body.is_null() || !reply) return give_way(may_use_watch_cache_, reply);
    const json& more = meta(reply.body, "remainingItemCount");
    least_version_ = version_of(reply.body);
    askings_ = 0;
    const bool is_large = more.is_number() && more >= which_.page_size && least_version_ != store_version{};
    step_ = is_large ? step::ask_watch_cache : step::page;
  }

  /// A watch cache learns of a version only with a change of its own kind, or when etcd volunteers it. To demand one
  /// that it lacks would take three seconds, and fail.
  void end_asking(const kubernetes::response& reply) {
    constexpr unsigned most_askings = 4;
    if (reply && version_of(reply.body) >= least_version_) {
      step_ = step::cached_list;
    } else if (reply && ++askings_ < most_askings) {
      due_at_ = deadline_in(std::chrono::milliseconds{50});
    } else {
      step_ = step::page;
    }
  }

  void end_list(kubernetes::response& reply) {
    const auto next = metadata_text(reply.body, "continue");
    const auto version = metadata_text(reply.body, "resourceVersion");
    if (reply && reply.status == 200 && (next.empty() ? version.empty() : next == position_)) {
      reply.error = request().failed(errc::corrupt, "the list has no resourceVersion, or does not go on");
    }
    if (reply && reply.status == 200) {
      position_ = next;
      put_off_ = 0;
      if (next.empty()) finish_list(version);
    } else if (step_ == step::cached_list) {
      give_way(may_use_watch_cache_, reply);
    } else if (const auto asked = reply.error ? reply.error->retry_after : duration::zero();
               asked > duration::zero() && ++put_off_ <= most_put_off) {
      due_at_ = deadline_in(asked);  // Then the same page is asked for again.
    } else {
      list_again();
      // The server no longer has the snapshot of the earlier pages.
      pause_after(reply.status == 410 && failures_ < 3 ? kubernetes::response{} : reply);
    }
  }

  void finish_list(const std::string& version) {
    if (has_gone_back(version_in(version))) return;
    reach(version);
    step_ = step::watch;
    probe_fault_.reset();
    guesses_scope_ = what_.namespace_name.empty();
    sink_.current();
    sink_.list_ended(version_);
  }

  /// If it fails, the watch goes on all the same, but proves nothing.
  void end_probe(const kubernetes::response& reply) {
    probe_limit_ =
        std::clamp<duration>(2 * (std::chrono::steady_clock::now() - began_), shortest_probe, 4 * shortest_probe);
    if (reply.status == 404 && std::exchange(guesses_scope_, false)) return;  // The kind has no namespaces.
    const bool cannot_be_asked = reply.error && (reply.error->code == errc::rejected || reply.status == 403);
    probe_fault_ = cannot_be_asked ? std::nullopt : reply.error;
    step_ = step::watch;
    if (reply) has_gone_back(version_of(reply.body));
  }

  void end_watch(const kubernetes::response& reply) {
    const bool has_lasted = std::chrono::steady_clock::now() - began_ >= std::chrono::seconds{1};
    const bool has_expired = reply.status == 410 || reader_->has_expired;
    // Watching from the same version would only meet the same fault again.
    const bool must_list = has_expired || reader_->fault || reply.status == 404 || version_.empty();
    was_sound_ = reply.status == 200 && reply && has_lasted && !must_list && !probe_fault_;
    if (was_sound_) sink_.current();
    step_ = was_sound_ && has_heard_ ? step::watch : step::probe;
    if (must_list) list_afresh();
    const bool has_failed = !reply && !has_expired;
    if (probe_fault_ && !has_failed) sink_.failed({.error = probe_fault_});
    // A watch that ends at once counts as a failure, so that a server that keeps doing so is not flooded.
    if (has_lasted) failures_ = 0;
    if (has_failed || !has_lasted) pause_after(has_failed ? reply : kubernetes::response{});
  }

  /// Reports the reply's error, if it has one. A list that the server has merely put off is not yet worth that.
  void pause_after(const kubernetes::response& reply) {
    const duration asked = reply.error ? reply.error->retry_after : duration::zero();
    const auto pause = random_.backoff(++failures_, std::chrono::milliseconds{300}, std::chrono::seconds{10});
    due_at_ = deadline_in(std::max(pause, asked));
    if (reply || (asked > duration::zero() && request().query.count("resourceVersion") == 0 && failures_ <= 3)) return;
    fault_ = reply.error;
    sink_.failed(reply);
  }

  /// Tells the sink if so. The versions of an aggregated API need not be numbers, and then nothing can be told.
  bool has_gone_back(const store_version& present) {
    if (present == store_version{} || present >= reached_) return false;
    const auto cause = "the store's version has gone back from " + std::exchange(reached_, {}).to_string() + " to " +
                       present.to_string() + ", as after a restore from a backup, so everything is listed again";
    sink_.failed({.error = selecting("watch", what_, which_, {}).failed(errc::unavailable, cause)});
    sink_.store_went_back();
    is_thrifty_ = false;  // Unless the server has been restarted, its watch cache still has what was undone.
    list_afresh();
    return true;
  }

  void reach(std::string version) {
    version_ = std::move(version);
    reached_ = version_in(version_);
  }

  kubernetes::resource what_;
  kubernetes::list_options which_;
  reflector_sink& sink_;
  bool is_thrifty_;
  jitter random_{random_bits()};
  step step_ = step::page;
  time_point due_at_;
  unsigned failures_ = 0;

  // Of the present request.
  std::optional<reply_reader> reader_;
  time_point began_;
  bool has_heard_ = false;
  std::optional<failure> fault_;

  // Of the present list.
  bool may_stream_ = false;
  bool may_use_watch_cache_ = false;
  store_version least_version_;  // The store's, when the list began.
  unsigned askings_ = 0;
  unsigned put_off_ = 0;  // How often in a row the server has asked for a page to wait.
  std::string position_;  // Where the next page begins.

  // Of the watches.
  std::string version_;    // To watch from.
  store_version reached_;  // The latest that the store has shown.
  bool was_sound_ = true;  // The last one ran its course.
  std::optional<failure> probe_fault_;
  duration probe_limit_ = shortest_probe;
  bool guesses_scope_ = false;
};

}  // namespace tenure::detail::kube
