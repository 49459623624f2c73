#pragma once

#include <algorithm>
#include <memory>
#include <optional>

#include <tenure/detail/config.hpp>
#include <tenure/detail/witness/release_driver.hpp>
#include <tenure/policy/clock.hpp>
#include <tenure/resume/release_term.hpp>
#include <tenure/text.hpp>
#include <tenure/witness.hpp>

namespace tenure::detail {

TENURE_INLINE release_result release_through(const any_lock& store, term_id term, const release_options& how) {
  const instant deadline = after(steady_clock::now(), how.limit);
  const auto alarm = std::make_shared<steady_clock::alarm>(steady_clock{});
  const auto ring = [alarm] { alarm->ring(); };
  const std::stop_callback on_stop{how.stop, ring};

  std::optional<release_result> result;
  const auto keep_result = [&](const term_releaser& releaser) {
    result = {releaser.released() ? release_outcome::released : release_outcome::moved_on, releaser.ending()};
  };
  release_driver driver{{ring, how.on_event ? how.on_event : [](const event& /*unheard*/) {}, keep_result}};
  const auto key = driver.follow(store.name(), term, store, witness_options{}.request_limit);
  driver.holder_died(key, duration::zero());
  while (!result && !how.stop.stop_requested() && steady_clock::now() < deadline) {
    alarm->wait_until(std::min(driver.wake_at(), deadline));
    driver.advance();
  }
  if (result) return *result;

  const auto& fault = driver.terms().at(key).releaser.fault();
  const std::string why = fault ? printable(fault->message) : "the store did not answer in time";
  return {release_outcome::gave_up, "no release was confirmed, so the lease is left to expire: " + why};
}

}  // namespace tenure::detail
