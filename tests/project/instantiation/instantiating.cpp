#include <tenure/elector.hpp>
#include <tenure/lock/memory_lock.hpp>

template class tenure::elector<tenure::memory_lock>;

// This one cannot step down, which must not keep the rest from being instantiated.
template class tenure::elector<tenure::memory_lock, tenure::boot_clock, tenure::let_expire, tenure::stop_and_detach>;
