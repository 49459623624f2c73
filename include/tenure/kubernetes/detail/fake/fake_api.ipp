#pragma once

#include <algorithm>
#include <condition_variable>
#include <list>
#include <mutex>
#include <set>
#include <sstream>
#include <thread>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/fake/fake_store.hpp>
#include <tenure/kubernetes/fake_api.hpp>

namespace tenure::detail::kube {

/// The fake API as a backend: its store, with faults, waiting watches and a log of writes. Thread-safe.
class fake_server final : public backend {
 public:
  [[nodiscard]] kubernetes::response send(const api_request& request) override {
    const std::lock_guard lock{mutex_};
    if (request.is_write()) writes_.push_back(write_text(request));
    auto reply = answer(request);
    tell_watches();
    return reply;
  }

  [[nodiscard]] std::unique_ptr<stream> open(const api_request& request, const stream_address& to) override {
    const std::lock_guard lock{mutex_};
    const auto opened = std::make_shared<open_request>(open_request{request, to});
    parse_number(query_value(request, "resourceVersion"), opened->seen);
    if (request.verb == "list") {
      opened->outcome = answer(request);
      if (*opened->outcome) to.inbox->put(to.id, to_text(std::exchange(opened->outcome->body, {})));
    } else if (const auto fault = take_fault(request)) {
      opened->outcome = refuse(request, injected(*fault));
    }
    if (opened->outcome) to.inbox->put(to.id, {});
    watches_.push_back(opened);
    tell_watches();
    return std::make_unique<fake_stream>(opened);
  }

  [[nodiscard]] bool is_in_memory() const noexcept override { return true; }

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
  friend testing::fake_api;

  struct open_request {
    api_request request;
    stream_address to;
    std::uint64_t seen = 0;
    std::optional<kubernetes::response> outcome{};  // It is set before the end is sent.
  };

  class fake_stream final : public stream {
   public:
    explicit fake_stream(std::shared_ptr<open_request> of) : of_{std::move(of)} {}
    [[nodiscard]] kubernetes::response outcome() override { return of_->outcome.value(); }

   private:
    std::shared_ptr<open_request> of_;
  };

  kubernetes::response answer(const api_request& request) {
    try {
      const auto fault = take_fault(request);
      if (fault && !fault->commits) throw injected(*fault);
      auto [status, body] = store_.answer(request);
      if (fault) throw injected(*fault);
      if (request.target.metadata_only && body.contains("items")) {
        for (json& item : body["items"]) item = partial_of(item);
      } else if (request.target.metadata_only && body.contains("metadata")) {
        body = partial_of(body);
      }
      return reply_to(request, status, std::move(body));
    } catch (const fake_refusal& refused) {
      return refuse(request, refused);
    } catch (const json::exception& malformed) {
      return refuse(request, fake_refusal::bad_request(malformed.what()));
    }
  }

  void tell_watches() {
    std::erase_if(watches_, [this](const auto& each) {
      const auto watch = each.lock();
      return !watch || watch->outcome || (!holds_watches_ && !tell(*watch));
    });
  }

  /// False if that has ended the watch.
  bool tell(open_request& watch) {
    const auto& [inbox, id] = watch.to;
    try {
      for (json& event : store_.events(watch.request, std::exchange(watch.seen, store_.version()))) {
        if (watch.request.target.metadata_only && event["type"] != "ERROR")
          event["object"] = partial_of(event["object"]);
        inbox->put(id, to_text(event) + '\n');
      }
      return true;
    } catch (const fake_refusal& refused) {
      watch.outcome = refuse(watch.request, refused);
      inbox->put(id, {});
      return false;
    }
  }

  /// For each change that the test makes.
  template <std::invocable Change>
  void reconfigure(Change change) {
    const std::lock_guard lock{mutex_};
    change();
    tell_watches();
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
  std::vector<std::weak_ptr<open_request>> watches_;
  std::vector<std::string> writes_;
  std::set<std::thread::id> stuck_;  // Those whose last request met a failure that lasts.
  bool holds_watches_ = false;
};

}  // namespace tenure::detail::kube

namespace tenure::testing {

TENURE_INLINE fake_api::fake_api() : server_{std::make_shared<detail::kube::fake_server>()} {
  using enum detail::kube::built_in_kind::trait;
  for (const auto& each : detail::kube::built_in_kinds) {
    server_->store_.define({std::string{each.api_version}, std::string{each.plural}},
                           {{std::string{each.kind}, !each.has(cluster_wide), each.has(status)}, each, false});
  }
  static_cast<void>(client().create({"v1", "namespaces"}, {{"metadata", {{"name", "default"}}}}));
  take_writes();
}

TENURE_INLINE kubernetes::client fake_api::client() const { return detail::kube::client_access::make(server_); }

TENURE_INLINE void fake_api::define(const kubernetes::resource& what, const fake_kind& as) const {
  if (as.kind.empty()) throw settings_error{"the fake API needs the kind of " + in_quotes(what.plural)};
  server_->reconfigure([&] { server_->store_.define(what, {as}); });
}

TENURE_INLINE void fake_api::install(const nlohmann::json& crd) const {
  const auto& spec = crd.at("spec");
  for (const auto& version : spec.at("versions")) {
    const auto api_version = spec.at("group").get<std::string>() + '/' + version.at("name").get<std::string>();
    define({api_version, spec.at("names").at("plural")},
           {.kind = spec.at("names").at("kind"),
            .namespaced = spec.at("scope") == "Namespaced",
            .has_status = detail::member(version, "subresources").contains("status")});
  }
}

TENURE_INLINE void fake_api::fail(fake_fault how) const {
  if (how.status < 400 || how.status > 599) {
    throw settings_error{"the status of a fault (" + std::to_string(how.status) + ") must be between 400 and 599"};
  }
  server_->reconfigure([&] { server_->faults_.push_back(std::move(how)); });
}

TENURE_INLINE void fake_api::heal() const {
  server_->reconfigure([&] { server_->faults_.clear(); });
}

TENURE_INLINE void fake_api::hold_watches(bool held) const {
  server_->reconfigure([&] { server_->holds_watches_ = held; });
}

TENURE_INLINE void fake_api::expire_watches() const {
  server_->reconfigure([&] { server_->store_.forget_history(); });
}

TENURE_INLINE std::vector<std::string> fake_api::take_writes() const {
  const std::lock_guard lock{server_->mutex_};
  return std::exchange(server_->writes_, {});
}

}  // namespace tenure::testing
