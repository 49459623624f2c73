#pragma once

#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>

extern template class tenure::elector<tenure::memory_lock>;
