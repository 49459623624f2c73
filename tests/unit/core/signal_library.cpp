// Built into two shared libraries, each with its symbols hidden and a name of its own for this function.

#include <stop_token>

#include <tenure/shutdown_signal.hpp>

[[gnu::visibility("default")]] std::stop_token TOKEN_FUNCTION() { return tenure::shutdown_signal(); }
