#pragma once

// For separate compilation: include this in exactly one unit of the program.

#ifndef TENURE_SEPARATE_COMPILATION
#error "define TENURE_SEPARATE_COMPILATION for every unit of the program, or do not include this header"
#endif

#include <tenure/controller/impl/work_queue.ipp>
#include <tenure/detail/async/impl/thread_pool.ipp>
#include <tenure/election/impl/bidder.ipp>
#include <tenure/election/impl/claim.ipp>
#include <tenure/election/impl/duration_text.ipp>
#include <tenure/election/impl/event_buffer.ipp>
#include <tenure/election/impl/expiry_tracker.ipp>
#include <tenure/election/impl/machine_handover.ipp>
#include <tenure/election/impl/machine_release.ipp>
#include <tenure/election/impl/machine_requests.ipp>
#include <tenure/election/impl/machine_standby.ipp>
#include <tenure/election/impl/machine_term.ipp>
#include <tenure/election/impl/mark.ipp>
#include <tenure/election/impl/note.ipp>
#include <tenure/election/impl/open_writes.ipp>
#include <tenure/election/impl/timestamp.ipp>
#include <tenure/election/impl/timings.ipp>
#include <tenure/election/impl/wish.ipp>
#include <tenure/elector/impl/any_elector.ipp>
#include <tenure/elector/impl/election.ipp>
#include <tenure/elector/impl/electors.ipp>
#include <tenure/elector/impl/options.ipp>
#include <tenure/elector/impl/release_queue.ipp>
#include <tenure/elector/impl/runtime.ipp>
#include <tenure/handover/impl/asker.ipp>
#include <tenure/lock/impl/inbox.ipp>
#include <tenure/log/impl/log.ipp>
#include <tenure/resume/impl/release_term.ipp>
#include <tenure/resume/impl/resume.ipp>
#include <tenure/resume/impl/term_releaser.ipp>
#include <tenure/resume/impl/witness.ipp>
#include <tenure/shutdown_signal/impl/shutdown_signal.ipp>
#include <tenure/steps/impl/acquisition.ipp>
#include <tenure/steps/impl/file_listing.ipp>
#include <tenure/steps/impl/ownership.ipp>
#include <tenure/term/impl/term_state.ipp>
#include <tenure/term/impl/term_writes.ipp>
#include <tenure/testing/impl/electors.ipp>

// The elector needs no other library, so these parts are left out where theirs are missing.
#if __has_include(<boost/hana.hpp>)
#include <tenure/manager/impl/any_manager.ipp>
#include <tenure/manager/impl/runnable_group.ipp>
#if __has_include(<nlohmann/json.hpp>)
#include <tenure/manager/impl/settings.ipp>
#endif
#endif
#if __has_include(<range/v3/version.hpp>)
#include <tenure/spread/impl/spreader.ipp>
#endif
