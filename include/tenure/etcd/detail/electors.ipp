#pragma once

// Only separate compilation includes this. `tenure/elector/detail/precompiled.hpp` says why.

#include <tenure/elector/detail/bound_election.hpp>
#include <tenure/etcd/cluster.hpp>

namespace tenure::detail {

template std::shared_ptr<election> make_election<tenure::etcd::key_lock, boot_clock>(tenure::etcd::key_lock&,
                                                                                     election_setup&);

}  // namespace tenure::detail
