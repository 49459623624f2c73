// The smallest Kubernetes program, and the only unit of it that includes the Kubernetes headers.

#include <tenure/elector.hpp>
#include <tenure/kubernetes.hpp>

#include "work.hpp"

int main() {
  tenure::elector elector{tenure::kubernetes::connect().lease("smallest")};
  return elector.run(tenure::shutdown_signal(), work).exit_code();
}
