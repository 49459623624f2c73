#pragma once

#include <chrono>
#include <concepts>
#include <memory>
#include <utility>

#include <tenure/election/duration_text.hpp>
#include <tenure/lock/concept.hpp>
#include <tenure/policy/clock.hpp>

namespace tenure::detail {

/// Sends one request with `ask(reply)`, and blocks for the answer. A late one is dropped.
template <class Result, class Ask>
Result await_answer(duration limit, Ask ask) {
  // A lock that gives up at the limit can say why, which is worth a moment more.
  const instant deadline = after(after(steady_clock::now(), limit), std::chrono::milliseconds{50});
  const auto alarm = std::make_shared<steady_clock::alarm>(steady_clock{});
  const auto answers = std::make_shared<inbox>([alarm] { alarm->ring(); });
  ask(reply<Result, reply_kind::answer>{answers, 1});
  inbox::mail mail;
  while (!answers->take(mail, false)) {
    if (steady_clock::now() >= deadline) {
      return failure{errc::timed_out, "the store did not answer within " + format_rounded(limit)};
    }
    alarm->wait_until(deadline);
  }
  if constexpr (std::same_as<Result, read_result>) {
    return std::move(mail.read).value();
  } else {
    return std::move(mail.writes.front().result);
  }
}

template <lock Lock>
read_result await_read(Lock& store, duration limit) {
  return await_answer<read_result>(limit, [&](const read_reply& answer) { store.read(limit, answer); });
}

template <lock Lock>
read_result await_history(Lock& store, const store_version& before, duration limit) {
  return await_answer<read_result>(limit,
                                   [&](const read_reply& answer) { read_history(store, before, limit, answer); });
}

template <lock Lock>
write_result await_create(Lock& store, const record& value, duration limit) {
  return await_answer<write_result>(limit, [&](const write_reply& answer) { store.create(value, limit, answer); });
}

template <lock Lock>
write_result await_replace(Lock& store, const store_version& expected, const record& value, duration limit) {
  return await_answer<write_result>(limit,
                                    [&](const write_reply& answer) { store.replace(expected, value, limit, answer); });
}

}  // namespace tenure::detail
