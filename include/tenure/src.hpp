#pragma once

// For separate compilation: include this in exactly one unit of the program.

#ifndef TENURE_SEPARATE_COMPILATION
#error "define TENURE_SEPARATE_COMPILATION for every unit of the program, or do not include this header"
#endif

#include <tenure/detail/async/thread_pool.ipp>
#include <tenure/detail/handover/asker.ipp>
#include <tenure/detail/log/log.ipp>
#include <tenure/detail/shutdown_signal.ipp>
#include <tenure/detail/term/term_state.ipp>
#include <tenure/detail/term/term_writes.ipp>
#include <tenure/detail/witness/release_term.ipp>
#include <tenure/detail/witness/witness.ipp>
#include <tenure/election/detail/bidder.ipp>
#include <tenure/election/detail/duration_text.ipp>
#include <tenure/election/detail/event_buffer.ipp>
#include <tenure/election/detail/expiry_tracker.ipp>
#include <tenure/election/detail/machine_handover.ipp>
#include <tenure/election/detail/machine_heartbeat.ipp>
#include <tenure/election/detail/machine_requests.ipp>
#include <tenure/election/detail/machine_standby.ipp>
#include <tenure/election/detail/machine_term.ipp>
#include <tenure/election/detail/timestamp.ipp>
#include <tenure/election/detail/timings.ipp>
#include <tenure/elector/detail/any_elector.ipp>
#include <tenure/elector/detail/election.ipp>
#include <tenure/elector/detail/electors.ipp>
#include <tenure/elector/detail/options.ipp>
#include <tenure/elector/detail/runtime.ipp>
#include <tenure/lock/detail/inbox.ipp>
#include <tenure/manager/detail/manager.ipp>
#include <tenure/resume/detail/resume.ipp>
#include <tenure/spread/detail/shard_layout.ipp>
#include <tenure/steps/detail/acquisition.ipp>
#include <tenure/steps/detail/file_listing.ipp>
#include <tenure/testing/detail/electors.ipp>

// The elector needs no other library, so these parts are left out where theirs are missing.
#if __has_include(<nlohmann/json.hpp>)
#include <tenure/manager/detail/settings.ipp>
#endif
#if __has_include(<range/v3/version.hpp>)
#include <tenure/spread/detail/assignment.ipp>
#endif
