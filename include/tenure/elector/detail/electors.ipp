#pragma once

// Only separate compilation includes this. `tenure/elector/detail/precompiled.hpp` says why.

#include <memory>

#include <tenure/elector/detail/bound_election.hpp>
#include <tenure/lock/any_lock.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/lock/memory_lock.hpp>

namespace tenure::detail {

template std::shared_ptr<runtime> make_runtime(boot_clock&);
template std::shared_ptr<election> make_election<any_lock, boot_clock>(any_lock&, election_setup&);
template std::shared_ptr<election> make_election<file_lock, boot_clock>(file_lock&, election_setup&);
template std::shared_ptr<election> make_election<memory_lock, boot_clock>(memory_lock&, election_setup&);

}  // namespace tenure::detail
