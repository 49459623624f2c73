#pragma once

#include <string>

#include <tenure/election/result.hpp>
#include <tenure/steps/result.hpp>

// What a step makes of a record, and what it writes. No clock and no store.
namespace tenure::detail {

/// A sentence for people.
std::string describe_holder(const record& seen);

steps::result failed_read(const failure& fault);

/// What somebody who holds nothing makes of a read.
steps::result onlookers_view(const read_result& read);

/// `ok` if steps under the name `holder` may continue or end what was read.
steps::result standing_of(const std::string& holder, const read_result& read);

/// The outcome of writing `sent`. `done` is the message if it was applied.
steps::result outcome_of_write(const write_result& answer, const record& sent, std::string done);

/// client-go followers compare whole seconds, and a step cannot know how long the stored second has stood: another
/// process wrote it, perhaps by another wall clock. So each renewal moves to a later second.
record renewed_record(record held, wall_time now);

/// Only a step's own mark turns to released. Any other may still stand for a holder who has to be waited out.
record vacated_record(const record& held, wall_time now);

/// Counted from the send, since a rival may have seen the write long before its reply arrived.
instant safe_until(instant sent_at, const record& sent);

void validate_period(duration period, const std::string& setting);

/// A replace must move the version: one that leaves it where it was has restarted nobody's wait.
write_result demand_change(write_result answer, const store_version& expected);

}  // namespace tenure::detail

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/steps/detail/ownership.ipp>
#endif
