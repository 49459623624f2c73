// Whole lives of a witness, in which the first, second, third... request for a thread or a descriptor fails.

#include <cstddef>
#include <future>
#include <optional>
#include <stop_token>
#include <string>
#include <system_error>
#include <variant>

#include <tenure/lock/detail/await.hpp>
#include <tenure/lock/file_lock.hpp>
#include <tenure/witness.hpp>

#include "support/catch.hpp"
#include "support/fixture/process.hpp"
#include "support/scratch.hpp"
#include "support/shortage.hpp"
#include "unit/witness/played_leader.hpp"

namespace {

using shortage::resource;

/// Gives how many requests were refused.
std::size_t witness_one_death(resource scarce, std::size_t nth) {
  const support::scratch folder;
  tenure::file_lock lock{folder / "lock"};
  const auto is_released = [&] {
    const auto found = tenure::detail::await_read(lock, support::patience);
    return std::get<tenure::snapshot>(found).value.holder.empty();
  };
  tenure::detail::await_create(lock, played::record_of(1), support::patience);
  std::optional<played::played_leader> leader{folder / "resume"};
  leader->note(lock.name(), 1);

  std::promise<void> checked;
  const auto find = [&](const std::string& name) -> tenure::witnessed_lock {
    return {tenure::file_lock{name}, [&](const std::stop_token& /*stop*/) {
              checked.set_value();
              return std::optional<tenure::failure>{};
            }};
  };
  const shortage::plan failing{scarce, nth, 1};
  std::stop_source stop;
  auto running = std::async(std::launch::async, [&] {
    const shortage::acting_as under_test{true};
    tenure::witness witness{folder / "resume", find, {.on_event = [](const tenure::event& /*news*/) {}}};
    try {
      return witness.run(stop.get_token());
    } catch (const std::system_error&) {  // It could not start, and is started again.
      return witness.run(stop.get_token());
    }
  });

  CHECK(checked.get_future().wait_for(support::patience) == std::future_status::ready);
  CHECK_FALSE(is_released());
  leader.reset();
  CHECK(support::eventually(is_released));
  stop.request_stop();
  CHECK(running.get().exit_code() == 0);
  return shortage::refusals();
}

TEST_CASE("a witness that is refused any one thread or descriptor still releases, and only after the death") {
  const auto scarce = GENERATE(resource::threads, resource::descriptors);
  std::size_t nth = 1;
  for (; witness_one_death(scarce, nth) > 0; ++nth) {
  }
  CHECK(nth > 3);
}

}  // namespace
