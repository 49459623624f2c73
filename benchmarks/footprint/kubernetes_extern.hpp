#pragma once

#include <tenure/elector.hpp>
#include <tenure/kubernetes.hpp>

extern template class tenure::elector<tenure::kubernetes::lease_lock>;
