#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>

#include <tenure/kubernetes/detail/client/objects.hpp>
#include <tenure/kubernetes/detail/client/reflector_sink.hpp>

namespace tenure::detail::kube {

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
    const auto flaw = sink_->listed(line_).flaw;
    line_.clear();
    if (!flaw) return true;
    auto unread = left_out(request_, item, *flaw);
    if (unread) sink_->unreadable(std::move(unread->object), unread->error);
    return unread || refuse("the reply is not a page of a list: an item " + *flaw);
  }

  /// Items of built-in kinds come without their `kind`, which their list has before them. An item's own prevails.
  [[nodiscard]] std::string start_of_items() const {
    json head;
    static_cast<void>(parse_object(splitter_.head(), head));
    json known{{"apiVersion", text_member(head, "apiVersion")}};
    if (const auto kind = text_member(head, "kind"); kind.ends_with("List"))
      known["kind"] = kind.substr(0, kind.size() - 4);
    auto text = to_text(known);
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

  bool take_event(std::string_view line) {
    const auto parts = parts_of(line);
    const auto type = part_named(parts, "type");
    const bool is_deleted = type == R"("DELETED")";
    if (type != R"("ADDED")" && type != R"("MODIFIED")" && !is_deleted) return take_notice(line);
    if (is_listing_ && is_deleted) return false;  // A list cannot say that, so another must be made.
    const auto object = part_named(parts, "object");
    auto read = is_listing_ ? sink_->listed(object) : sink_->changed(object, is_deleted);
    if (read.flaw) {
      auto unread = left_out(request_, object, *read.flaw);
      read.version = unread ? metadata_text(unread->object, "resourceVersion") : "";
      if (read.version.empty()) return refuse("a line of the watch " + *read.flaw);
      if (is_deleted) sink_->changed(to_text(unread->object), true);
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
    const json& notes = member(member(line.object, "metadata"), "annotations");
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
