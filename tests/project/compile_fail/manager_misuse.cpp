// Compiles as it stands. Each macro adds mistakes, made as a user would make them, and each must give one error.

#include <memory>
#include <string>

#include <tenure/manager.hpp>
#include <tenure/testing/fake_locks.hpp>

#include "mistakes.hpp"

namespace misuse {

using tenure::stop_plan;
using tenure::plan::release;
using tenure::testing::fake_locks;
using leader = tenure::plan::stop<tenure::stage::leader>;
using tasks = tenure::plan::stop<tenure::stage::tasks>;
using caches = tenure::plan::stop<tenure::stage::caches>;
using webhooks = tenure::plan::stop<tenure::stage::webhooks>;
using probes = tenure::plan::stop<tenure::stage::probes>;

template <class Plan, class Locks = fake_locks, class Release = tenure::release_on_cancel,
          class Shutdown = tenure::stop_and_wait, class Clock = tenure::boot_clock>
int use() {
  tenure::manager manager{Locks{}, {.lease = "main"}, Clock{}, Release{}, Shutdown{}, Plan{}};
  manager.add("work", [](const tenure::term& term) { term.wait(); }).step_down();
  return manager.health().live() ? manager.run({}).exit_code() : 1;
}

template <class Lock>
struct source_of {
  [[nodiscard]] Lock lease(const std::string& /*space*/, const std::string& /*name*/) const { return Lock(); }
};

struct runs {
  void run(const tenure::term& /*term*/) {}
};

// However a member is wrong, it is noticed.
struct needs_int : runs {
  int need_leader_election();
};
struct needs_argument : runs {
  bool need_leader_election(int, int);
  bool need_leader_election(char, char);
};
struct needs_data : runs {
  bool need_leader_election = false;
};
class needs_privately : public runs {
  bool need_leader_election();
};
struct needs_finally final : runs {
  bool need_leader_election(int);
  bool need_leader_election(int) const;
};
struct needs_by_inheritance : needs_argument {};
struct leases_text : runs {
  std::string leader_election_lease();
};
class leases_privately : public runs {
  tenure::lease_spec leader_election_lease();
};

template <class... T>
constexpr bool need_refused = ((tenure::detail::names_need<T> && !tenure::detail::tells_need<T>) && ...);
template <class... T>
constexpr bool lease_refused = ((tenure::detail::names_lease<T> && !tenure::detail::tells_lease<T>) && ...);
static_assert(need_refused<needs_int, needs_argument, needs_data, needs_privately, needs_finally, needs_by_inheritance,
                           const needs_int>);
static_assert(lease_refused<leases_text, leases_privately>);
static_assert(!tenure::detail::names_need<runs> && !tenure::detail::names_lease<runs>);

struct move_only_release : tenure::release_on_cancel {
  std::unique_ptr<int> state;
};

void use_all() {
  using usual = tenure::default_stop_plan;
  use<usual, source_of<tenure::memory_lock>>();
  use<stop_plan<tasks, leader, caches, webhooks, probes, release>>();

#ifdef BAD_PLANS
  use<stop_plan<release, leader, tasks, caches, webhooks, probes>>();
  use<stop_plan<caches, leader, release, tasks, webhooks, probes>>();
  use<stop_plan<release, tasks, caches, webhooks, probes>>();
  use<stop_plan<leader, release, caches, webhooks, probes>>();
  use<stop_plan<leader, release, tasks, webhooks, probes>>();
  use<stop_plan<leader, release, tasks, caches, probes>>();
  use<stop_plan<leader, release, tasks, caches, webhooks>>();
  use<stop_plan<leader, tasks, caches, webhooks, probes>>();
  use<stop_plan<leader, release, tasks, tasks, caches, webhooks, probes>>();
  use<stop_plan<leader, release, tasks, caches, webhooks, probes, int>>();
  use<int>();
#endif

#ifdef BAD_PARTS
  use<usual, tenure::testing::fake_lock>();
  use<usual, source_of<mistakes::unreadable_lock>>();
  use<usual, source_of<mistakes::immovable_lock>>();
  use<usual, fake_locks, move_only_release>();
  use<usual, fake_locks, mistakes::half_release>();
  use<usual, fake_locks, tenure::release_on_cancel, mistakes::nothing>();
  use<usual, fake_locks, tenure::release_on_cancel, tenure::stop_and_detach>();
  use<usual, fake_locks, tenure::release_on_cancel, tenure::stop_and_wait, mistakes::sleepy_clock>();

  tenure::manager manager{fake_locks{}};
  manager.add("returns a code", [](const tenure::term&) { return 1; });
  manager.add("wrong need", needs_int{});
  manager.add("wrong lease", std::make_shared<leases_text>());
#endif
}

}  // namespace misuse
