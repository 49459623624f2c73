#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure::detail::kube {

/// What a `reflector` reports, on the thread of its loop. Whatever a member throws leaves that loop.
class reflector_sink {
 public:
  /// What the sink has made of an object's text.
  struct reading {
    std::string version{};
    std::optional<std::string> flaw{};  ///< Why it did not take it, as `parse_object` would say.
  };

  reflector_sink() = default;
  reflector_sink(const reflector_sink&) = delete;
  reflector_sink& operator=(const reflector_sink&) = delete;
  virtual ~reflector_sink() = default;

  /// The store's versions have gone back, as after a restore from a backup, and a list follows. What was deleted may
  /// be back, and a version that was reported before may now stand for other content.
  virtual void store_went_back() = 0;

  /// The objects that follow are a list's. Voids those of any list that has not ended.
  virtual void list_began() = 0;

  /// Every object that was neither taken nor `unreadable` since `list_began` is gone.
  virtual void list_ended(const std::string& version) = 0;

  /// An object of a list. Between lists, one that has been added or modified, or else deleted, which one that was only
  /// ever `unreadable` may be too.
  virtual reading take(std::string_view object, bool is_deleted) = 0;

  /// There is no further change up to `version`.
  virtual void bookmark(const std::string& /*version*/) {}

  /// In a list or between lists: the object exists, but only some of its `metadata` can be had.
  virtual void unreadable(json&& object, const failure& why) = 0;

  /// The server has shown just now that nothing is being missed.
  virtual void current() {}

  /// A request failed, and will be tried again.
  virtual void failed(const kubernetes::response& reply) = 0;
};

/// Reads the reply to one list or watch while it arrives, and hands each object to a sink as text. It holds one object
/// at a time.
class reply_reader {
 public:
  /// Without a sink, only the list's own fields are read. A watch that asks for initial events is read as a list.
  reply_reader(api_request request, reflector_sink* sink)
      : request_{std::move(request)}, sink_{sink}, is_listing_{request_.query.contains("sendInitialEvents")} {}

  [[nodiscard]] const api_request& request() const noexcept { return request_; }

  /// False if it wants no more: after a fault, an expiry or a stop, or at the end of the initial events.
  bool add(std::string_view bytes) {
    const bool is_watch = request_.verb == "watch";
    const bool goes_on = is_watch ? add_lines(bytes) : splitter_.add(bytes, [this](auto item) { return list(item); });
    if (!goes_on || splitter_.size() + line_.size() <= max_object_bytes) return goes_on;
    return refuse(std::string{is_watch ? "a line of the watch" : "an item of the list"} + " is past the limit of " +
                  std::to_string(max_object_bytes) + " bytes");
  }

  /// A list without its items, once it has ended. Null, with a fault, if the reply was none.
  [[nodiscard]] json envelope() {
    json list;
    const auto flaw = parse_object(splitter_.envelope(), list);
    if (!flaw && (member(list, "items").is_array() || text_member(list, "kind").ends_with("List"))) return list;
    refuse("the reply " + flaw.value_or("is not a page of a list"));
    return nullptr;
  }

  std::string version;  ///< Of a watch's latest event.
  std::optional<failure> fault;
  bool has_expired = false;      ///< The watch's version is too old.
  bool has_all_initial = false;  ///< The initial events have ended.

 private:
  bool refuse(const std::string& why) {
    fault = request_.failed(errc::corrupt, why);
    return false;
  }

  bool list(std::string_view item) {
    if (request_.stop.stop_requested()) return false;
    if (sink_ == nullptr) return true;
    if (item_start_.empty()) item_start_ = start_of_items();
    if (!item.starts_with('{')) return refuse("the reply is not a page of a list");
    line_.assign(item_start_).append(item.substr(1));
    const auto flaw = sink_->take(line_, false).flaw;
    line_.clear();
    if (!flaw) return true;
    auto unread = left_out(request_, item, *flaw);
    if (unread) sink_->unreadable(std::move(unread->object), unread->error);
    return unread || refuse("the reply is not a page of a list: an item " + *flaw);
  }

  /// A list names its kind before its items. An item's own fields come after these, and so prevail.
  [[nodiscard]] std::string start_of_items() const {
    json head;
    static_cast<void>(parse_object(splitter_.head(), head));
    auto text = to_text(type_of_items(head));
    text.back() = ',';
    return text;
  }

  bool add_lines(std::string_view bytes) {
    for (auto end = bytes.find('\n'); end != std::string_view::npos; end = bytes.find('\n')) {
      line_ += bytes.substr(0, end);
      bytes.remove_prefix(end + 1);
      if (request_.stop.stop_requested() || (!trimmed(line_).empty() && !take_event(line_))) return false;
      line_.clear();
    }
    line_ += bytes;
    return true;
  }

  /// An API server writes each event in one way, so an object's end is known without a pass over it. False if the line
  /// needs a closer look.
  bool take_usual_event(std::string_view line) {
    constexpr std::string_view before_type = R"({"type":")";
    constexpr std::string_view before_object = R"(","object":)";
    const auto type_end = line.find(before_object);
    if (!line.starts_with(before_type) || type_end == std::string_view::npos || !line.ends_with('}')) return false;
    const auto type = line.substr(before_type.size(), type_end - before_type.size());
    const bool is_deleted = type == "DELETED" && !is_listing_;
    if (type != "ADDED" && type != "MODIFIED" && !is_deleted) return false;
    line.remove_suffix(1);
    auto read = sink_->take(line.substr(type_end + before_object.size()), is_deleted);
    if (!read.flaw) version = std::move(read.version);
    return !read.flaw;
  }

  bool take_event(std::string_view line) {
    if (take_usual_event(line)) return true;
    const auto type = part_named(line, "type");
    const bool is_deleted = type == R"("DELETED")";
    if (type != R"("ADDED")" && type != R"("MODIFIED")" && !is_deleted) return take_notice(line);
    if (is_listing_ && is_deleted) return false;  // A list cannot say that, so another must be made.
    const auto object = part_named(line, "object");
    auto read = sink_->take(object, is_deleted);
    if (read.flaw) {
      auto unread = left_out(request_, object, *read.flaw);
      read.version = unread ? metadata_text(unread->object, "resourceVersion") : "";
      if (read.version.empty()) return refuse("a line of the watch " + *read.flaw);
      if (is_deleted) sink_->take(to_text(unread->object), true);
      if (!is_deleted) sink_->unreadable(std::move(unread->object), unread->error);
    }
    version = std::move(read.version);
    return true;
  }

  /// A bookmark, an error, or what is no event.
  bool take_notice(std::string_view text) {
    const auto resource = request_.rbac_name();
    const watch_line line{{request_.verb, resource, request_.target.namespace_name}, text};
    has_expired = line.expired;
    if (line.fault && !has_expired) fault = line.fault;
    if (line.fault) return false;
    if (line.type != "BOOKMARK") return refuse("a line of the watch is not an event");
    version = metadata_text(line.object, "resourceVersion");
    if (!is_listing_) sink_->bookmark(version);
    const json& notes = meta(line.object, "annotations");
    has_all_initial = is_listing_ && member(notes, "k8s.io/initial-events-end") == "true";
    return !has_all_initial;
  }

  api_request request_;
  reflector_sink* sink_;
  bool is_listing_;
  list_splitter splitter_;
  std::string item_start_;
  std::string line_;
};

}  // namespace tenure::detail::kube
