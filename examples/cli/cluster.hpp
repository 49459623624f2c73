#pragma once

#include <tenure/kubernetes/connect_options.hpp>

#include "cli/command_line.hpp"

namespace cli {

/// Adds the flags that say which cluster to connect to.
void add_cluster_flags(command_line& line, tenure::kubernetes::connect_options& target);

/// For when the lock is elsewhere, as the flag `other_store` says. Throws `tenure::settings_error` if one was given.
void refuse_cluster_flags(const tenure::kubernetes::connect_options& given, const std::string& other_store);

}  // namespace cli
