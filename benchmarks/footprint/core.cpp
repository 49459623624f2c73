// A unit that instantiates and runs a whole elector, without Kubernetes.

#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>

#include "work.hpp"

int main() {
  tenure::elector elector{tenure::memory_lock{}};
  return elector.run(tenure::shutdown_signal(), work).exit_code();
}
