#pragma once

#include <algorithm>
#include <chrono>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/detail/os/process.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/election/store_version.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>
#include <tenure/kubernetes/detail/client/version_probe.hpp>

namespace tenure::detail::kube {

/// What a `reflector` reports, on its own thread. Whatever a member throws ends the reflector's `run`.
class reflector_sink {
 public:
  reflector_sink() = default;
  reflector_sink(const reflector_sink&) = delete;
  reflector_sink& operator=(const reflector_sink&) = delete;
  virtual ~reflector_sink() = default;

  /// The store's versions have gone back, as after a restore from a backup, and a list follows. What was deleted may
  /// be back, and a version that was reported before may now stand for other content.
  virtual void store_went_back() = 0;

  /// Voids whatever was `listed` since the last `list_ended`.
  virtual void list_began() = 0;
  virtual void listed(json&& object) = 0;

  /// Every object that was neither `listed` nor `unreadable` since `list_began` is gone.
  virtual void list_ended(const std::string& version) = 0;

  /// `added`, `modified` or `deleted`. An object that was only ever `unreadable` may be modified or deleted too.
  virtual void changed(kubernetes::change_kind kind, json&& object) = 0;

  /// There is no further change up to `version`.
  virtual void bookmark(const std::string& version) = 0;

  /// In a list or between lists: the object exists, but only some of its `metadata` can be had.
  virtual void unreadable(json&& object, const failure& why) = 0;

  /// The server has shown just now that nothing is being missed.
  virtual void current() = 0;

  /// A request failed, and will be tried again.
  virtual void failed(const failure& why) = 0;
};

/// Lists, then watches from the list's version, and lists again when the server no longer has that version, or has yet
/// to reach it. It keeps no object, and holds one page at a time.
///
/// A dead watch looks like a quiet one, and so does a watch from a version in the future. So each watch is short, and
/// the server's ending it on time shows that it was alive. Unless it brought something, the store's version is asked
/// for before the next.
class reflector {
 public:
  /// With the time that a connection gets beyond this, and one to open another, it fits into 20 s.
  static constexpr std::chrono::seconds longest_watch{11};

  reflector(backend& api, kubernetes::resource what, kubernetes::list_options which, reflector_sink& sink,
            std::stop_token stop)
      : api_{api}, what_{std::move(what)}, which_{std::move(which)}, sink_{sink}, stop_{std::move(stop)} {}

  /// Returns after a stop.
  void run() {
    unsigned failures = 0;
    while (!stop_.stop_requested()) {
      if (!version_.empty() && !(was_sound_ && has_heard_)) probe();
      const auto fault = run_once();
      if (stop_.stop_requested()) return;
      if (probe_fault_ && !fault) sink_.failed(*probe_fault_);
      // A watch that ends at once counts as a failure, so that a server that keeps doing so is not flooded.
      if (has_lasted_) failures = 0;
      if (has_lasted_ && !fault) continue;
      const auto pause = random_.backoff(++failures, std::chrono::milliseconds{300}, std::chrono::seconds{10});
      api_.pause(std::max(pause, fault ? fault->retry_after : duration::zero()), stop_);
    }
  }

  /// Lists if it must, and watches until that watch ends. Gives the failure that it reported, if any.
  std::optional<failure> run_once() {
    has_lasted_ = false;
    auto fault = version_.empty() ? list() : std::nullopt;
    if (!fault && !stop_.stop_requested()) fault = watch();
    if (fault && !stop_.stop_requested()) sink_.failed(*fault);
    return fault;
  }

 private:
  using change_kind = kubernetes::change_kind;

  /// If it fails, the watch goes on all the same, but proves nothing.
  void probe() {
    const auto reply = probe_.ask(api_);
    const bool cannot_be_asked = reply.error && (reply.error->code == errc::rejected || reply.status == 403);
    probe_fault_ = cannot_be_asked ? std::nullopt : reply.error;
    if (reply && has_gone_back(reply.body)) version_.clear();
  }

  /// Tells the sink if so. The versions of an aggregated API need not be numbers, and then nothing can be told.
  bool has_gone_back(const json& list) {
    const auto present = store_version::parse(metadata_text(list, "resourceVersion"));
    if (!present || *present == store_version{} || *present >= reached_) return false;
    const auto cause = "the store's version has gone back from " + reached_.to_string() + " to " +
                       present->to_string() + ", as after a restore from a backup, so everything is listed again";
    reached_ = {};
    sink_.failed(selecting("watch", what_, which_, stop_).failed(errc::unavailable, cause));
    sink_.store_went_back();
    return true;
  }

  void reach(std::string version) {
    version_ = std::move(version);
    reached_ = store_version::parse(version_).value_or(store_version{});
  }

  std::optional<failure> list() {
    const auto on_page = [this](kubernetes::response& page, bool is_first) {
      has_gone_back(page.body);
      if (is_first) sink_.list_began();
      for (json& item : page.body["items"]) sink_.listed(std::move(item));
      for (auto& item : page.unreadable) sink_.unreadable(std::move(item.object), item.error);
    };
    const auto last = pager{api_, what_, which_, stop_}.read(std::chrono::minutes{1}, deadline_in(unbounded), on_page);
    if (!last) return last.error;
    reach(metadata_text(last.body, "resourceVersion"));
    if (version_.empty()) {
      return selecting("list", what_, which_, stop_).failed(errc::corrupt, "the list has no resourceVersion");
    }
    probe_fault_.reset();
    sink_.current();
    sink_.list_ended(version_);
    return std::nullopt;
  }

  std::optional<failure> watch() {
    using std::chrono::seconds;
    auto request = selecting("watch", what_, which_, stop_);
    request.query["allowWatchBookmarks"] = "true";
    request.query["resourceVersion"] = version_;
    // After trouble, a brief one shows soon that all is well again.
    request.lifetime = was_sound_ ? random_.between(longest_watch - seconds{3}, longest_watch) : seconds{2};
    const auto opened = std::chrono::steady_clock::now();
    has_heard_ = false;
    std::optional<failure> bad_line;
    auto end = api_.watch(request, [&](std::string_view text) {
      const auto before = reached_;
      if (!take_line(request, text, bad_line)) return false;
      if (reached_ > before) probe_fault_.reset();  // That shows all that a probe could.
      if (!probe_fault_) sink_.current();
      has_heard_ = true;
      return true;
    });
    has_lasted_ = std::chrono::steady_clock::now() - opened >= seconds{1};
    was_sound_ = end.status == 200 && !end.error && has_lasted_ && !version_.empty() && !probe_fault_;
    if (was_sound_ && !stop_.stop_requested()) sink_.current();

    if (!end.error) return bad_line;
    // Watching from the same version would only meet the same line again.
    if (end.status == 410 || end.error->code == errc::corrupt) version_.clear();
    note_missing_route(api_, request, end);
    return end.status == 410 ? std::nullopt : end.error;
  }

  /// False for a line that is no event, after which a list is needed.
  bool take_line(const api_request& request, std::string_view text, std::optional<failure>& fault) {
    const auto resource = request.rbac_name();
    watch_line line{{request.verb, resource, what_.namespace_name}, text};
    if (!line.fault ? report(line.type, std::move(line.object)) : line.type.empty() && take_apart(request, text)) {
      return true;
    }
    version_.clear();
    if (!line.expired) fault = line.fault;
    return false;
  }

  bool report(std::string_view type, json&& object) {
    reach(metadata_text(object, "resourceVersion"));
    if (type == "BOOKMARK") {
      sink_.bookmark(version_);
    } else if (type == "ADDED") {
      sink_.changed(change_kind::added, std::move(object));
    } else if (type == "MODIFIED") {
      sink_.changed(change_kind::modified, std::move(object));
    } else if (type == "DELETED") {
      sink_.changed(change_kind::deleted, std::move(object));
    } else {
      return false;
    }
    return true;
  }

  /// For a line that the parser has refused. False unless it shows which version of which object it is about.
  bool take_apart(const api_request& request, std::string_view text) {
    const json type = decoded_value(part_named(text, "type"));
    if (type != "ADDED" && type != "MODIFIED" && type != "DELETED") return false;
    const auto object_text = part_named(text, "object");
    json object;
    const auto reason = parse_object(object_text, object, max_page_values);
    if (!reason) return report(type.get<std::string>(), std::move(object));
    auto unread = left_out(request, object_text, *reason);
    if (!unread || metadata_text(unread->object, "resourceVersion").empty()) return false;
    if (type == "DELETED") return report("DELETED", std::move(unread->object));
    reach(metadata_text(unread->object, "resourceVersion"));
    sink_.unreadable(std::move(unread->object), unread->error);
    return true;
  }

  backend& api_;
  kubernetes::resource what_;
  kubernetes::list_options which_;
  reflector_sink& sink_;
  std::stop_token stop_;
  version_probe probe_{what_, which_, stop_};
  jitter random_{random_bits()};
  std::string version_;    // To watch from. Empty when a list is needed.
  store_version reached_;  // The latest that the store has shown.
  std::optional<failure> probe_fault_;

  // Of the last watch.
  bool has_lasted_ = false;
  bool has_heard_ = false;
  bool was_sound_ = true;  // It ran its course.
};

}  // namespace tenure::detail::kube
