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
#include <tenure/kubernetes/detail/client/requests.hpp>

namespace tenure::detail::kube {

/// What a `reflector` reports, on its own thread. Whatever a member throws ends the reflector's `run`.
class reflector_sink {
 public:
  reflector_sink() = default;
  reflector_sink(const reflector_sink&) = delete;
  reflector_sink& operator=(const reflector_sink&) = delete;
  virtual ~reflector_sink() = default;

  /// Voids whatever was `listed` since the last `list_ended`.
  virtual void list_began() = 0;
  virtual void listed(json&& object) = 0;

  /// Every object that was neither `listed` nor `unreadable` since `list_began` is gone.
  virtual void list_ended(const std::string& version) = 0;

  /// `added`, `modified` or `deleted`. An object that was only ever `unreadable` may be modified or deleted too.
  virtual void changed(kubernetes::change_kind kind, json&& object) = 0;

  /// May stand for `changed`, if the sink already has the object that `line` brings. Then it gives that object's
  /// version.
  virtual std::optional<std::string> recognise(std::string_view /*line*/) { return std::nullopt; }

  /// There is no further change up to `version`.
  virtual void bookmark(const std::string& version) = 0;

  /// In a list or between lists: the object exists, but only some of its `metadata` can be had.
  virtual void unreadable(json&& object, const failure& why) = 0;

  /// A request failed, and will be tried again.
  virtual void failed(const failure& why) = 0;
};

/// Lists, then watches from the list's version, and lists again when the server no longer has that version. It keeps
/// no object, and holds one page at a time.
class reflector {
 public:
  reflector(backend& api, kubernetes::resource what, kubernetes::list_options which, reflector_sink& sink,
            std::stop_token stop)
      : api_{api}, what_{std::move(what)}, which_{std::move(which)}, sink_{sink}, stop_{std::move(stop)} {}

  /// Returns after a stop.
  void run() {
    jitter random{random_bits()};
    unsigned failures = 0;
    while (!stop_.stop_requested()) {
      const auto fault = run_once();
      if (stop_.stop_requested()) return;
      // A watch that ends at once counts as a failure, so that a server that keeps doing so is not flooded.
      const bool has_lasted = watched_for_ >= std::chrono::seconds{1};
      if (has_lasted) failures = 0;
      if (has_lasted && !fault) continue;
      const auto pause = random.backoff(++failures, std::chrono::milliseconds{300}, std::chrono::seconds{10});
      api_.pause(std::max(pause, fault ? fault->retry_after : duration::zero()), stop_);
    }
  }

  /// Lists if it must, and watches until that watch ends. Gives the failure that it reported, if any.
  std::optional<failure> run_once() {
    auto fault = version_.empty() ? list() : std::nullopt;
    const auto opened = std::chrono::steady_clock::now();
    if (!fault && !stop_.stop_requested()) fault = watch();
    watched_for_ = std::chrono::steady_clock::now() - opened;
    if (fault && !stop_.stop_requested()) sink_.failed(*fault);
    return fault;
  }

 private:
  using change_kind = kubernetes::change_kind;

  std::optional<failure> list() {
    const auto on_page = [this](kubernetes::response& page, bool is_first) {
      if (is_first) sink_.list_began();
      for (json& item : page.body["items"]) sink_.listed(std::move(item));
      for (auto& item : page.unreadable) sink_.unreadable(std::move(item.object), item.error);
    };
    const auto last = pager{api_, what_, which_, stop_}.read(std::chrono::minutes{1}, deadline_in(unbounded), on_page);
    if (!last) return last.error;
    version_ = metadata_text(last.body, "resourceVersion");
    if (version_.empty()) {
      return selecting("list", what_, which_, stop_).failed(errc::corrupt, "the list has no resourceVersion");
    }
    sink_.list_ended(version_);
    return std::nullopt;
  }

  std::optional<failure> watch() {
    auto request = selecting("watch", what_, which_, stop_);
    request.query["allowWatchBookmarks"] = "true";
    request.query["resourceVersion"] = version_;
    const auto resource = request.rbac_name();
    std::optional<failure> bad_line;
    auto end = api_.watch(request, [&](std::string_view text) {
      if (auto version = sink_.recognise(text)) {
        version_ = std::move(*version);
        return true;
      }
      watch_line line{{request.verb, resource, what_.namespace_name}, text};
      if (!line.fault) return report(line.type, std::move(line.object));
      if (line.type.empty() && report_large(request, text)) return true;
      version_.clear();
      if (!line.expired) bad_line = line.fault;
      return false;
    });
    if (!end.error) return bad_line;
    // Watching from the same version would only meet the same line again.
    if (end.status == 410 || end.error->code == errc::corrupt) version_.clear();
    note_missing_route(api_, request, end);
    return end.status == 410 ? std::nullopt : end.error;
  }

  /// False for a line that is no event.
  bool report(std::string_view type, json&& object) {
    version_ = metadata_text(object, "resourceVersion");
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

  /// Reads a line that is past the usual limits as a page would be read. False if that does not help.
  bool report_large(const api_request& request, std::string_view text) {
    json event;
    pruning_reader reader{event};
    if (!reader.read_object(text) || metadata_text(event["object"], "resourceVersion").empty()) return false;
    const auto type = text_member(event, "type");
    if (!reader.has_pruned()) return report(type, std::move(event["object"]));
    auto [object, why] = too_deep(request, event["object"]);
    if (type == "DELETED") return report(type, std::move(object));
    version_ = metadata_text(object, "resourceVersion");
    sink_.unreadable(std::move(object), why);
    return true;
  }

  backend& api_;
  kubernetes::resource what_;
  kubernetes::list_options which_;
  reflector_sink& sink_;
  std::stop_token stop_;
  std::string version_;  // Empty when a list is needed.
  duration watched_for_{};
};

}  // namespace tenure::detail::kube
