#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/async/thread_pool.hpp>
#include <tenure/kubernetes/detail/controller/controller_core.hpp>
#include <tenure/term.hpp>
#include <tenure/testing/manual_clock.hpp>

namespace tenure::detail::kube {

/// Takes the steps that the threads of caches and controllers would, one at a time.
class harness_state {
 public:
  harness_state(const std::shared_ptr<backend>& server, std::vector<std::shared_ptr<controller_core>> cores)
      : server_{server}, loop_{*server, {}}, cores_{std::move(cores)} {
    for (const auto& core : cores_) {
      if (client_access::backend_of(core->cache().api())->server() != server->server()) {
        throw std::logic_error{"a controller's cache is not over this server; make it from server.client()"};
      }
      caches_.try_emplace(&core->cache(), core->cache());
    }
    for (const auto& core : cores_) core->put_under_test([time = clock_] { return time.now(); });
  }
  harness_state(const harness_state&) = delete;
  harness_state& operator=(const harness_state&) = delete;
  ~harness_state() {
    end_term();
    for (const auto& core : cores_) core->put_under_test({});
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
        leads_.emplace_back(*core, index, term{term_});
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
  std::list<controller_core::leading> leads_;
  std::map<const controller_core*, instant> resyncs_;
  std::vector<std::string> errors_;
};

}  // namespace tenure::detail::kube
