#pragma once

#include <cstddef>

// What docs/kubernetes.md states under Limits. The rest is in detail/http/json.hpp and credential_source.hpp.

namespace tenure::detail::kube {

inline constexpr std::size_t mebibyte = std::size_t{1} << 20U;

inline constexpr std::size_t max_kubeconfig_bytes = 16 * mebibyte;
inline constexpr std::size_t max_kubeconfig_punctuation = 200'000;
inline constexpr std::size_t max_plugin_output_bytes = mebibyte;
inline constexpr std::size_t max_object_bytes = 16 * mebibyte;  ///< A reply, or a line of a watch.
inline constexpr std::size_t max_page_bytes = 64 * mebibyte;
inline constexpr std::size_t max_page_values = 4'000'000;

inline constexpr std::size_t longest_status_text = 32768;  ///< That of a condition's message.

}  // namespace tenure::detail::kube
