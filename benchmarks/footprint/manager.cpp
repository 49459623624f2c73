// A small manager program, much like the first in docs/manager.md. It is only compiled.

#include <chrono>

#include <tenure/kubernetes.hpp>
#include <tenure/manager.hpp>

void fill_cache();
void reconcile(const tenure::fencing_token& token);

int main() {
  tenure::manager manager{tenure::kubernetes::connect(), {.lease = "shop"}};

  const auto cache = [](tenure::term term, tenure::ready_signal ready) {
    fill_cache();
    ready();
    term.wait();
  };
  const auto controller = [](tenure::term term) {
    while (term.sleep_for(std::chrono::seconds{1})) reconcile(term.token());
  };
  manager.add("cache", cache, {.stage = tenure::stage::caches});
  manager.add("orders", controller);                                        // under the Lease "shop"
  manager.add("billing", controller, {.lease = {.name = "shop-billing"}});  // under its own

  return manager.run(tenure::shutdown_signal()).exit_code();
}
