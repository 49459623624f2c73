#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdint>
#include <list>
#include <mutex>
#include <optional>
#include <set>
#include <sstream>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/fake/fake_store.hpp>

namespace tenure::detail::kube {

/// The fake API as a backend: its store, with faults, waiting watches and a log of writes. Thread-safe.
class fake_server final : public backend {
 public:
  void define(const kubernetes::resource& what, fake_store::kind_info as) {
    reconfigure([&] { store_.define(what, std::move(as)); });
  }

  void fail(testing::fake_fault how) {
    reconfigure([&] { faults_.push_back(std::move(how)); });
  }

  void heal() {
    reconfigure([&] { faults_.clear(); });
  }

  void hold_watches(bool held) {
    reconfigure([&] { holds_watches_ = held; });
  }

  void expire_watches() {
    reconfigure([&] { store_.forget_history(); });
  }

  std::vector<std::string> take_writes() {
    const std::lock_guard lock{mutex_};
    return std::exchange(writes_, {});
  }

  [[nodiscard]] kubernetes::response send(const api_request& request) override {
    const std::lock_guard lock{mutex_};
    if (request.is_write()) writes_.push_back(write_text(request));
    changed_.notify_all();
    try {
      const auto fault = take_fault(request);
      if (fault && !fault->commits) throw injected(*fault);
      auto [status, body] = store_.answer(request);
      if (fault) throw injected(*fault);
      return reply_to(request, status, std::move(body));
    } catch (const fake_refusal& refused) {
      return refuse(request, refused);
    } catch (const json::exception& malformed) {
      return refuse(request, fake_refusal::bad_request(malformed.what()));
    }
  }

  [[nodiscard]] kubernetes::response watch(const api_request& request, const line_handler& on_line) override {
    return stream(request, on_line, true);
  }

  /// A watch. Unless it `waits`, it ends once it has given what there is.
  [[nodiscard]] kubernetes::response stream(const api_request& request, const line_handler& on_line, bool waits) {
    std::unique_lock lock{mutex_};
    std::uint64_t seen = 0;
    parse_number(query_value(request, "resourceVersion"), seen);
    try {
      if (const auto fault = take_fault(request)) throw injected(*fault);
      const auto has_news = [&] { return !holds_watches_ && store_.version() != seen; };
      const auto ends_at = deadline_in(waits ? request.lifetime : duration::zero());
      while (changed_.wait_until(lock, request.stop, ends_at, has_news) && !request.stop.stop_requested()) {
        const auto lines = store_.events(request, std::exchange(seen, store_.version()));
        lock.unlock();
        if (!std::ranges::all_of(lines, [&](const json& line) { return on_line(to_text(line)); })) break;
        lock.lock();
      }
      return {.status = 200};
    } catch (const fake_refusal& refused) {
      return refuse(request, refused);
    }
  }

  [[nodiscard]] std::string server() const override {
    std::ostringstream name;
    name << "the fake API " << this;
    return name.str();
  }

  /// No time needs to pass, unless the caller would only meet the same failure again, and spin.
  bool pause(duration span, std::stop_token stop) override {
    std::unique_lock lock{mutex_};
    const auto caller = std::this_thread::get_id();
    changed_.wait_until(lock, stop, deadline_in(span), [&] { return !stuck_.contains(caller); });
    stuck_.erase(caller);
    return !stop.stop_requested();
  }

 private:
  template <class Change>
  void reconfigure(Change change) {
    const std::lock_guard lock{mutex_};
    change();
    stuck_.clear();
    changed_.notify_all();
  }

  static std::string name_in(const api_request& request) {
    json body;
    if (request.verb != "create" || parse_object(request.body, body)) return request.name;
    const auto name = metadata_text(body, "name");
    const auto prefix = metadata_text(body, "generateName");
    return !prefix.empty() && name.starts_with(prefix) ? std::string{} : name;  // A test cannot know a generated one.
  }

  static std::string write_text(const api_request& request) {
    const auto& to = request.target;
    return std::string{request.verb} + ' ' + to.plural + (to.subresource.empty() ? "" : '/' + to.subresource) + ' ' +
           to_string(kubernetes::object_key{to.namespace_name, name_in(request)});
  }

  static fake_refusal injected(const testing::fake_fault& fault) {
    return {fault.status, fault.status == 409 ? "Conflict" : "", "an injected fault", {{"name", fault.name}}};
  }

  std::optional<testing::fake_fault> take_fault(const api_request& request) {
    stuck_.erase(std::this_thread::get_id());
    const auto found = std::ranges::find_if(faults_, [&](const testing::fake_fault& it) {
      return it.times > 0 && (it.verb.empty() || it.verb == request.verb) &&
             (it.plural.empty() || it.plural == request.target.plural) &&
             (it.name.empty() || it.name == name_in(request));
    });
    if (found == faults_.end()) return std::nullopt;
    if (found->times == testing::fake_fault::always) {
      stuck_.insert(std::this_thread::get_id());
    } else {
      --found->times;
    }
    auto taken = *found;
    taken.name = name_in(request);
    return taken;
  }

  kubernetes::response refuse(const api_request& request, const fake_refusal& refused) {
    const int status = refused.status();
    if (status == 400 || status == 404 || status == 501) stuck_.insert(std::this_thread::get_id());
    auto reply = reply_to(request, status, refused.body());
    if (status == 501) reply.error = request.failed(errc::rejected, refused.what());
    if (status == 429) reply.error->retry_after = std::chrono::seconds{1};  // As from a server that is overloaded.
    return reply;
  }

  std::mutex mutex_;  // Guards the rest.
  std::condition_variable_any changed_;
  fake_store store_;
  std::list<testing::fake_fault> faults_;
  std::vector<std::string> writes_;
  std::set<std::thread::id> stuck_;  // Those whose last request met a failure that lasts.
  bool holds_watches_ = false;
};

}  // namespace tenure::detail::kube
