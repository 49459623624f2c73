#pragma once

#include <string>
#include <vector>

namespace tenure::etcd {

/// The files are PEM. They are read again after a failed handshake, so they may be replaced while the process runs.
struct connect_options {
  /// Client URLs of members of one cluster, such as `https://10.0.0.1:2379`. Their order does not matter.
  std::vector<std::string> endpoints{};

  std::string ca_file{};           ///< The only authorities to trust. If empty, the system's.
  std::string certificate_file{};  ///< The client's certificate, if etcd asks for one.
  std::string key_file{};          ///< Its private key, not encrypted.
};

}  // namespace tenure::etcd
