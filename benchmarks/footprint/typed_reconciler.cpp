// The controller of examples/operator. It is only compiled.

#include "../../examples/operator/website.hpp"

namespace k8s = tenure::kubernetes;

k8s::controller make_controller(const k8s::cache& cache, const k8s::object_events& events) {
  return k8s::controller_for<website::kind>(cache, events, website::kind::resource(), website::options,
                                            website::reconcile);
}
