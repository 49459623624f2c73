#pragma once

#include <chrono>
#include <memory>
#include <mutex>
#include <string_view>
#include <utility>
#include <variant>

#include <tenure/detail/text/split.hpp>
#include <tenure/kubernetes/detail/lease/lease_endpoint.hpp>

namespace tenure::detail::kube {

/// The watch on one Lease, across the requests that carry it.
///
/// Each request asks for version 0, so it starts with the state in the server's cache, cannot be too old, and needs no
/// right to list. With no version, the server would first wait for its cache to reach etcd's latest revision, which
/// on an older etcd takes a write to some Lease, and fails after three seconds without one.
class lease_stream : public std::enable_shared_from_this<lease_stream> {
 public:
  lease_stream(std::shared_ptr<lease_endpoint> lease, watch_sink sink)
      : lease_{std::move(lease)}, sink_{std::move(sink)} {}

  void open() {
    auto watch = std::make_shared<http::exchange>();
    watch->path = lease_->watch_path("0");
    lease_->link->limit_lease_watch(*watch);
    watch->on_line = [this](std::string_view line) { return on_line(line); };
    watch->on_done = [self = shared_from_this()](const http::response& answer) { self->on_done(answer); };
    opened_ = http::clock::now();
    {
      const std::lock_guard lock{mutex_};
      if (closed_) return;
      current_ = watch;
    }
    lane().submit(std::move(watch));
  }

  void close() noexcept {
    if (!lane().is_usable()) return;
    std::unique_lock lock{mutex_};
    closed_ = true;
    const auto watch = current_.lock();
    lock.unlock();
    if (watch) lane().cancel(*watch);
  }

 private:
  [[nodiscard]] http::lane& lane() const noexcept { return lease_->link->lease_watches; }

  bool on_line(std::string_view text) {
    const auto asked = lease_->doing("watch");
    const watch_line line{asked, text};
    if (line.fault) return report(*line.fault);
    if (line.type == "BOOKMARK") return true;
    lease_->note_watch();
    return report(line.type == "DELETED" ? absent{} : lease_->accept(asked, line.object));
  }

  void on_done(const http::response& answer) {
    if (failed_) return;
    if (answer.in_doubt) return open();
    const auto asked = lease_->doing("watch");
    if (answer.fault || answer.status != 200) {
      report(explain(asked, answer));
    } else if (!trimmed(answer.body).empty() || http::clock::now() - opened_ < std::chrono::seconds{1}) {
      // Opening it again would be a busy loop against a server that ends every watch.
      report(asked.failed(errc::unavailable, answer.via->describe() + " ended the watch early", false));
    } else {
      open();
    }
  }

  bool report(read_result state) {
    failed_ = std::holds_alternative<failure>(state);
    sink_(std::move(state));
    return !failed_;
  }

  std::shared_ptr<lease_endpoint> lease_;
  watch_sink sink_;
  http::clock::time_point opened_;
  bool failed_ = false;
  std::mutex mutex_;  // Guards the rest, which `close` uses from any thread.
  bool closed_ = false;
  std::weak_ptr<http::exchange> current_;
};

}  // namespace tenure::detail::kube
