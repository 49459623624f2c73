#pragma once

#include <chrono>
#include <cstdio>
#include <stop_token>
#include <string>
#include <thread>

#include <tenure/kubernetes/client.hpp>
#include <tenure/term.hpp>

namespace contender {

/// Counts up in `data.t<TOKEN>` of a ConfigMap, every 20 ms, through a client that is bound to the term.
struct writer {
  tenure::kubernetes::client api;
  tenure::kubernetes::resource config_maps;
  std::string name;

  /// Returns after a stop, or when the term has ended. A write that is under way is not cut short.
  void operator()(const std::stop_token& stop, const tenure::term& term) const {
    const auto bound = api.bound_to(term);
    const auto key = 't' + term.token().to_string();
    bool is_failing = false;
    for (long count = 1; !stop.stop_requested(); ++count) {
      const auto next = std::chrono::steady_clock::now() + std::chrono::milliseconds{20};
      const auto reply = bound.patch(config_maps, name, {{"data", {{key, std::to_string(count)}}}});
      if (!reply && (!is_failing || reply.deposed()))
        std::fprintf(stderr, "contender: %s\n", reply.error->message.c_str());
      if (reply.deposed()) return;
      is_failing = !reply;
      std::this_thread::sleep_until(next);
    }
  }
};

}  // namespace contender
