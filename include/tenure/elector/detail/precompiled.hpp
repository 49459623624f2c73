#pragma once

// Under separate compilation, the elections of the shipped locks and clocks are compiled once, in the files named
// `electors.ipp`. That serves every release and shutdown policy, and the manager too. A lock or a clock from a higher
// layer says so in its own header, with the declarations here.

#include <memory>

#include <tenure/policy/clock.hpp>

namespace tenure {
class any_lock;
class file_lock;
class memory_lock;
}  // namespace tenure

namespace tenure::detail {

class election;
class runtime;
struct election_setup;

template <class Clock>
std::shared_ptr<runtime> make_runtime(Clock& time);

template <class Lock, class Clock>
std::shared_ptr<election> make_election(Lock& store, election_setup& setup);

#ifdef TENURE_SEPARATE_COMPILATION
extern template std::shared_ptr<runtime> make_runtime(boot_clock&);
extern template std::shared_ptr<election> make_election<any_lock, boot_clock>(any_lock&, election_setup&);
extern template std::shared_ptr<election> make_election<file_lock, boot_clock>(file_lock&, election_setup&);
extern template std::shared_ptr<election> make_election<memory_lock, boot_clock>(memory_lock&, election_setup&);
#endif

}  // namespace tenure::detail
