#pragma once

#include <algorithm>
#include <map>
#include <optional>
#include <stdexcept>

#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/controller_harness.hpp>
#include <tenure/kubernetes/detail/controller/controller_core.hpp>
#include <tenure/testing/manual_clock.hpp>

namespace tenure::detail::kube {

/// What a server would answer an account that has only `granted`. Nothing if that would do.
inline std::optional<kubernetes::response> refusal_under(const std::vector<kubernetes::right>& granted,
                                                         const api_request& request) {
  const auto is_granted = [&](std::string_view verb) {
    return std::ranges::any_of(granted, [&](const kubernetes::right& it) {
      const auto& home = it.kind.namespace_name;
      return api_request{.target = it.kind}.rbac_name() == request.rbac_name() &&
             (home.empty() || home == request.target.namespace_name) &&
             (std::ranges::count(it.verbs, verb) > 0 || std::ranges::count(it.verbs, "*") > 0);
    });
  };
  // An apply may create its object.
  const bool may_create =
      request.content_type.starts_with("application/apply-patch") && request.target.subresource.empty();
  for (const std::string_view verb : {request.verb, may_create ? "create" : request.verb}) {
    if (is_granted(verb)) continue;
    return reply_to(request, 403,
                    {{"kind", "Status"},
                     {"reason", "Forbidden"},
                     {"message", "the controller lacks the right to " + std::string{verb} + ' ' + request.rbac_name() +
                                     "; add it to controller_options::rights"}});
  }
  return std::nullopt;
}

/// Takes the steps that the threads of caches and controllers would, one at a time.
class harness_state {
 public:
  harness_state(const kubernetes::client& api, const std::vector<kubernetes::controller>& controllers)
      : server_{client_access::backend_of(api)}, loop_{*server_, {}} {
    for (const auto& each : controllers) {
      auto& cache = cores_.emplace_back(each.core_)->cache();
      if (client_access::backend_of(cache.api())->server() != server_->server()) {
        throw std::logic_error{"a controller's cache is not over this server; make it from server.client()"};
      }
      caches_.try_emplace(&cache, cache);
    }
    for (const auto& each : controllers) {
      const controller_core::rights_check check = std::bind_front(refusal_under, each.rights());
      each.core_->put_under_test([time = clock_] { return time.now(); },
                                 each.core_->options().rights.empty() ? nullptr : check);
    }
  }
  harness_state(const harness_state&) = delete;
  harness_state& operator=(const harness_state&) = delete;
  ~harness_state() {
    end_term();
    for (const auto& core : cores_) core->put_under_test(steady_clock::now, nullptr);
  }

  std::size_t settle() {
    constexpr std::size_t most_repeats = 1000;
    std::map<std::pair<const controller_core*, std::string>, std::size_t> repeats;
    std::size_t calls = 0;
    for (bool has_worked = true; has_worked;) {
      has_worked = false;
      poll_watches();
      if (!term_) begin_term();
      for (const auto& core : cores_) {
        while (core->dispatch_one()) {
        }
        const auto ended = core->work_one();
        if (!ended) continue;
        has_worked = true;
        ++calls;
        if (ended->error) errors_.push_back(ended->key + ": " + *ended->error);
        if (++repeats[{core.get(), ended->key}] == most_repeats) {
          throw std::runtime_error{in_quotes(ended->key) + " does not settle: each call seems to cause the next"};
        }
      }
    }
    return calls;
  }

  std::size_t advance(duration span) {
    const instant target = after(clock_.now(), span);
    std::size_t calls = settle();
    while (clock_.now() < target) {
      instant next = target;
      for (const auto& core : cores_) next = std::min({next, core->next_due(), resyncs_.at(core.get())});
      clock_.jump(next - clock_.now());
      for (const auto& core : cores_) {
        if (resyncs_.at(core.get()) > next) continue;
        core->replay(std::nullopt);
        plan_resync(*core);
      }
      calls += settle();
    }
    return calls;
  }

  void end_term() {
    if (!term_) return;
    term_->finish();
    leads_.clear();
    std::exchange(term_, nullptr)->invalidate();
  }

  std::vector<std::string> take_errors() { return std::exchange(errors_, {}); }

 private:
  void poll_watches() {
    for (const auto& cache : caches_) {
      std::map<const informer*, failure> faults;
      for (informer* each : cache.first->informers()) {
        each->start();
        auto& watch = watches_[each];
        if (watch == nullptr) watch = &loop_.add(each->kind(), each->which(), *each, false);
        // After a 410, the first round may only learn that it has to list again.
        if (server_->is_in_memory()) static_cast<void>(loop_.poll(*watch));
        if (const auto fault = loop_.poll(*watch)) faults.emplace(each, *fault);
      }
      for (const auto& [of, fault] : faults) {
        if (cache.first->waits_for(*of)) throw std::runtime_error{fault.message};
      }
    }
  }

  void begin_term() {
    term_ = std::make_shared<clocked_term<testing::manual_clock>>(clock_, "harness", fencing_token{++terms_}, never,
                                                                  std::make_shared<thread_pool>());
    for (const auto& core : cores_) {
      for (std::uint32_t index = 0; index < core->shard_count(); ++index) {
        leads_.push_back(core->lead(index, term{term_}));
        core->replay_recent(index);
        core->replay(index);
      }
      plan_resync(*core);
    }
  }

  void plan_resync(const controller_core& core) {
    resyncs_[&core] = after(clock_.now(), core.options().resync.value_or(unbounded));
  }

  std::shared_ptr<backend> server_;
  reflector_loop loop_;
  std::vector<std::shared_ptr<controller_core>> cores_;
  std::map<cache_state*, cache_state::running_mark> caches_;
  std::map<informer*, reflector_loop::entry*> watches_;
  testing::manual_clock clock_;
  std::uint64_t terms_ = 0;
  std::shared_ptr<term_state> term_;
  std::vector<std::shared_ptr<void>> leads_;
  std::map<const controller_core*, instant> resyncs_;
  std::vector<std::string> errors_;
};

}  // namespace tenure::detail::kube

namespace tenure::testing {

TENURE_INLINE controller_harness::controller_harness(const kubernetes::client& api,
                                                     const std::vector<kubernetes::controller>& controllers)
    : state_{std::make_unique<detail::kube::harness_state>(api, controllers)} {}

TENURE_INLINE controller_harness::~controller_harness() = default;

TENURE_INLINE std::size_t controller_harness::settle() { return state_->settle(); }

TENURE_INLINE std::size_t controller_harness::advance(duration span) { return state_->advance(span); }

TENURE_INLINE void controller_harness::end_term() { state_->end_term(); }

TENURE_INLINE std::vector<std::string> controller_harness::take_errors() { return state_->take_errors(); }

}  // namespace tenure::testing
