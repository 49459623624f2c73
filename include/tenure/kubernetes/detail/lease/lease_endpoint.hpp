#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <variant>

#include <tenure/detail/text/utf8.hpp>
#include <tenure/kubernetes/detail/api/status.hpp>
#include <tenure/kubernetes/detail/connection.hpp>
#include <tenure/kubernetes/detail/lease/lease_document.hpp>
#include <tenure/lock/reply.hpp>

namespace tenure::detail::kube {

/// The requests on one Lease. Each holds it alive until it is answered. Thread-safe.
class lease_endpoint : public std::enable_shared_from_this<lease_endpoint> {
 public:
  lease_endpoint(std::shared_ptr<connection> of, std::string in_namespace, std::string called)
      : link{std::move(of)}, namespace_name{std::move(in_namespace)}, name{std::move(called)} {}

  const std::shared_ptr<connection> link;
  const std::string namespace_name;
  const std::string name;
  const std::string collection = "/apis/coordination.k8s.io/v1/namespaces/" + namespace_name + "/leases";

  [[nodiscard]] action doing(std::string_view verb) const noexcept {
    return {verb, "leases.coordination.k8s.io", namespace_name, name};
  }

  /// A watch that starts at `version`, for the caller to complete and submit.
  [[nodiscard]] std::shared_ptr<http::exchange> make_watch(std::uint64_t version) const {
    auto watch = std::make_shared<http::exchange>();
    watch->path = collection + "?resourceVersion=" + std::to_string(version) + "&fieldSelector=metadata.name%3D" + name;
    link->limit_lease_watch(*watch);
    return watch;
  }

  /// The failure for a watch that should have gone on.
  [[nodiscard]] failure explain_end_of_watch(const http::response& answer) const {
    if (answer.fault || answer.status != 200) return explain(doing("watch"), answer);
    return doing("watch").failed(errc::unavailable, answer.via->describe() + " ended the watch early", false);
  }

  void read(http::clock::time_point deadline, const read_reply& reply) {
    auto get = request("GET", path_, deadline);
    get->on_done = [self = shared_from_this(), reply](const http::response& answer) {
      reply(says_no_lease(answer) ? absent{} : self->accept(self->doing("get"), answer, 200));
    };
    link->lease_requests.submit(std::move(get));
  }

  void create(const record& value, http::clock::time_point deadline, const write_reply& reply) {
    if (!can_encode(value)) return reply(not_text(doing("create")));
    lease_envelope around{.metadata = R"("name":")" + name + "\","};
    around.set_mark(value.mark);
    auto post = request("POST", collection, deadline);
    post->effect = effect_of(value);
    post->body = encode_lease(around, nullptr, value);
    post->on_done = [self = shared_from_this(), reply](const http::response& answer) {
      if (is_conflict(answer)) return reply(conflict{});
      auto created = self->accept(self->doing("create"), answer, 201);
      if (auto* fault = std::get_if<failure>(&created)) return reply(std::move(*fault));
      reply(written{std::get<snapshot>(created).version});
    };
    link->lease_requests.submit(std::move(post));
  }

  void replace(const store_version& expected, const record& value, http::clock::time_point deadline,
               const write_reply& reply) {
    if (!can_encode(value)) return reply(not_text(doing("update")));
    if (auto around = recall(expected)) return put(std::move(around), expected, value, deadline, reply);
    read(deadline, read_reply{[self = shared_from_this(), expected, value, deadline, reply](read_result found) {
           if (auto* fault = std::get_if<failure>(&found)) {
             fault->may_have_committed = false;
             return reply(std::move(*fault));
           }
           if (std::holds_alternative<absent>(found)) return reply(absent{});
           auto around = std::get<snapshot>(found).version == expected ? self->recall(expected) : nullptr;
           if (!around) return reply(conflict{});
           self->put(std::move(around), expected, value, deadline, reply);
         }});
  }

  void note_watch() noexcept { sequence_.watched = true; }

  /// Decodes a Lease that the server sent, and keeps its envelope for a write that expects its version.
  read_result accept(const action& asked, const json& lease) {
    snapshot found;
    auto around = std::make_shared<lease_envelope>();
    if (const auto field = decode_lease(lease, found, *around)) {
      return asked.failed(errc::corrupt, link->server + " sent a Lease with no valid " + *field, true);
    }
    remember(found.version, std::move(around));
    return found;
  }

 private:
  using envelope = std::shared_ptr<const lease_envelope>;

  static http::lock_effect effect_of(const record& value) noexcept {
    return value.holder.empty() ? http::lock_effect::releases : http::lock_effect::holds;
  }

  std::shared_ptr<http::exchange> request(std::string_view method, const std::string& path,
                                          http::clock::time_point deadline) {
    auto made = std::make_shared<http::exchange>();
    made->sequence = {shared_from_this(), &sequence_};
    made->method = method;
    made->path = path;
    made->deadline = deadline;
    made->max_bytes = max_object_bytes;
    return made;
  }

  /// A write that was sent twice may be in conflict with its own first copy.
  static bool is_conflict(const http::response& answer) noexcept {
    return !answer.fault && answer.status == 409 && !answer.resent;
  }

  /// The server would store replacement characters, and the record would no longer be the one that we sent.
  static bool can_encode(const record& value) noexcept {
    const auto is_text = [&](const auto& annotation) { return is_utf8(value.annotations.*annotation.second); };
    return is_utf8(value.holder) && (!value.mark || is_utf8(value.mark->holder)) &&
           std::ranges::all_of(lease_annotations, is_text);
  }

  static failure not_text(const action& asked) {
    return asked.failed(errc::rejected, "the holder is not UTF-8, or an annotation is not", false);
  }

  read_result accept(const action& asked, const http::response& answer, int wanted_status) {
    link->note_warnings(asked, answer);
    if (answer.fault || answer.status != wanted_status) return explain(asked, answer);
    json lease;
    if (const auto reason = parse_object(answer.body, lease)) return unreadable(asked, answer, *reason);
    return accept(asked, lease);
  }

  void put(envelope around, const store_version& expected, const record& value, http::clock::time_point deadline,
           const write_reply& reply) {
    if (value.mark != around->mark) {
      auto marked = std::make_shared<lease_envelope>(*around);
      marked->set_mark(value.mark);
      around = std::move(marked);
    }
    auto update = request("PUT", path_, deadline);
    update->effect = effect_of(value);
    update->body = encode_lease(*around, &expected, value);
    update->on_done = [self = shared_from_this(), around = std::move(around), reply](const http::response& answer) {
      reply(self->outcome_of_put(around, answer));
    };
    link->lease_requests.submit(std::move(update));
  }

  write_result outcome_of_put(const envelope& around, const http::response& answer) {
    link->note_warnings(doing("update"), answer);
    if (is_conflict(answer)) return conflict{};
    if (says_no_lease(answer) && !answer.resent) return absent{};
    // That includes a 201, which would mean that the server made a new Lease and compared nothing.
    if (answer.fault || answer.status != 200) return explain(doing("update"), answer);
    const auto version = version_finder::in(answer.body);
    if (!version) return unreadable(doing("update"), answer, "has no valid metadata.resourceVersion");
    remember(*version, around);
    return written{*version};
  }

  void remember(const store_version& version, envelope around) {
    const std::lock_guard lock{mutex_};
    const auto is_same = [&](const auto& known) { return known.first == version; };
    auto* const replaced = std::find_if(recent_.data(), &recent_.back(), is_same);
    *replaced = {version, std::move(around)};
    std::rotate(recent_.data(), replaced, replaced + 1);
  }

  envelope recall(const store_version& version) {
    if (!link->lease_requests.is_usable()) return nullptr;
    const std::lock_guard lock{mutex_};
    for (const auto& [known, around] : recent_) {
      if (known == version) return around;
    }
    return nullptr;
  }

  const std::string path_ = collection + '/' + name;
  http::request_sequence sequence_;
  std::mutex mutex_;  // Guards `recent_`.
  // Each envelope belongs to its version, so answers may come in any order. The one heard of last is first. A watch may
  // run ahead of a write, and an answer may come after that to a later request.
  std::array<std::pair<store_version, envelope>, 3> recent_;
};

}  // namespace tenure::detail::kube
