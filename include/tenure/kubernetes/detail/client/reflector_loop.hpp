#pragma once

#include <algorithm>
#include <chrono>
#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <stop_token>
#include <unordered_map>
#include <utility>

#include <tenure/kubernetes/detail/client/reflector.hpp>

namespace tenure::detail::kube {

/// Sends the requests of any number of reflectors, and gives them their replies, all on the calling thread.
class reflector_loop {
 public:
  using time_point = std::chrono::steady_clock::time_point;

  /// One reflector, and its open request.
  struct entry {
    reflector decides;
    std::unique_ptr<stream> open{};
    time_point ends_at = time_point::max();  ///< For a watch that its server would never end.
    stream_inbox::stream_id id = 0;
  };

  reflector_loop(backend& api, std::stop_token stop) : api_{api}, stop_{std::move(stop)} {}

  entry& add(const kubernetes::resource& what, const kubernetes::list_options& which, reflector_sink& sink,
             bool is_thrifty) {
    review_at_ = {};
    return entries_.emplace_back(entry{{what, which, sink, is_thrifty && !api_.is_in_memory()}});
  }

  /// Its `wake` ends a `turn`, from any thread. So does the stop.
  [[nodiscard]] const std::shared_ptr<stream_inbox>& inbox() const noexcept { return inbox_; }

  /// Sends what is due, waits for mail until `latest` at most, and delivers it.
  void turn(time_point latest = time_point::max()) {
    if (const auto now = std::chrono::steady_clock::now(); now >= review_at_) review(now);
    deliver(std::min({latest, review_at_, deadline_in(std::chrono::hours{1})}));
  }

  /// In place of `turn`: brings one sink up to date without a pause, or gives the failure. A real server cannot say
  /// when a watch has brought all that there is, so there it takes a list each time.
  std::optional<failure> poll(entry& one) {
    if (!api_.is_in_memory()) one.decides.list_afresh();
    while (!one.decides.is_listed()) {
      for (open(one); one.open;) deliver(deadline_in(std::chrono::hours{1}));
      if (one.decides.fault()) return one.decides.fault();
    }
    if (!api_.is_in_memory()) return std::nullopt;
    one.decides.skip_probe();
    open(one);
    deliver({});
    if (one.open) end(one, {.status = 200});
    return one.decides.fault();
  }

 private:
  void review(time_point now) {
    review_at_ = time_point::max();
    for (entry& each : entries_) {
      if (each.open && now >= each.ends_at) end(each, {.status = 200});
      if (!each.open && now >= each.decides.due_at()) open(each);
      review_at_ = std::min(review_at_, each.open ? each.ends_at : each.decides.due_at());
    }
  }

  void open(entry& one) {
    const api_request& request = one.decides.begin(stop_);
    if (auto fault = check_path(request)) return one.decides.end({.status = 400, .error = std::move(fault)});
    one.ends_at = api_.is_in_memory() ? deadline_in(request.lifetime) : time_point::max();
    one.id = ++last_id_;
    one.open = api_.open(request, {inbox_, one.id});
    by_stream_.emplace(one.id, &one);
  }

  void end(entry& one, kubernetes::response reply) {
    by_stream_.erase(one.id);
    one.open.reset();
    if (stop_.stop_requested()) return;
    note_missing_route(api_, one.decides.request(), reply);
    one.decides.end(std::move(reply));
    review_at_ = std::min(review_at_, one.decides.due_at());
  }

  void deliver(time_point latest) {
    const auto mail = inbox_->take(latest);
    for (const auto id : mail.waiting) {
      if (const auto found = by_stream_.find(id); found != by_stream_.end()) found->second->open->resume();
    }
    for (const auto& [id, bytes] : mail.pieces) {
      const auto found = by_stream_.find(id);
      if (found == by_stream_.end()) continue;
      if (entry& one = *found->second; bytes.empty()) {
        end(one, one.open->outcome());
      } else if (!one.decides.take(bytes)) {
        end(one, {.status = 200});
      }
    }
  }

  backend& api_;
  std::stop_token stop_;
  std::shared_ptr<stream_inbox> inbox_ = std::make_shared<stream_inbox>();
  std::stop_callback<std::function<void()>> on_stop_{stop_, [this] { inbox_->wake(); }};
  std::list<entry> entries_;
  std::unordered_map<stream_inbox::stream_id, entry*> by_stream_;
  stream_inbox::stream_id last_id_ = 0;
  time_point review_at_;
};

}  // namespace tenure::detail::kube
