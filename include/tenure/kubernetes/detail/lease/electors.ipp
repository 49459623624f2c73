#pragma once

// Only separate compilation includes this. `tenure/elector/detail/precompiled.hpp` says why.

#include <tenure/elector/detail/bound_election.hpp>
#include <tenure/kubernetes/lease_lock.hpp>

namespace tenure::detail {

template std::shared_ptr<election> make_election<kubernetes::lease_lock, boot_clock>(kubernetes::lease_lock&,
                                                                                     election_setup&);

}  // namespace tenure::detail
