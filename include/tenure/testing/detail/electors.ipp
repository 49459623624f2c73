#pragma once

// Only separate compilation includes this. `tenure/elector/detail/precompiled.hpp` says why.

#include <memory>

#include <tenure/elector/detail/bound_election.hpp>
#include <tenure/testing/fake_lock.hpp>
#include <tenure/testing/manual_clock.hpp>

namespace tenure::detail {

template std::shared_ptr<runtime> make_runtime(testing::manual_clock&);
template std::shared_ptr<election> make_election<testing::fake_lock, boot_clock>(testing::fake_lock&, election_setup&);
template std::shared_ptr<election> make_election<testing::fake_lock, testing::manual_clock>(testing::fake_lock&,
                                                                                            election_setup&);

}  // namespace tenure::detail
