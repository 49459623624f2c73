#pragma once

#include <filesystem>

#include <tenure/steps/listing.hpp>

namespace tenure::steps {

/// Reads every lock file in `folder`, but none in the folders below it. It blocks, and changes nothing.
listing list_lock_files(const std::filesystem::path& folder);

}  // namespace tenure::steps

#ifndef TENURE_SEPARATE_COMPILATION
#include <tenure/steps/detail/file_listing.ipp>
#endif
