// Runs an elector whose code is in another unit.

#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>

extern template class tenure::elector<tenure::memory_lock>;

int main() {
  tenure::elector elector{tenure::memory_lock{}};
  bool led = false;
  const auto outcome = elector.run({}, [&](const tenure::term& term) { led = term.valid(); });
  return led && outcome.released && elector.status().terms == 1 ? 0 : 1;
}
