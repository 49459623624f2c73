#pragma once

#include <string>
#include <vector>

namespace tenure::detail::kube {

/// For a `kube-apiserver` on loopback, with RBAC and no controllers. `folder` holds its `tokens.csv` and its
/// certificates, and `signing_key` signs the accounts' tokens.
inline std::vector<std::string> api_server_flags(const std::string& etcd_url, const std::string& port,
                                                 const std::string& folder, const std::string& signing_key) {
  return {"--etcd-servers=" + etcd_url, "--secure-port=" + port, "--bind-address=127.0.0.1",
          "--advertise-address=127.0.0.1", "--endpoint-reconciler-type=none", "--cert-dir=" + folder,
          "--token-auth-file=" + folder + "/tokens.csv", "--authorization-mode=RBAC",
          "--service-account-key-file=" + signing_key, "--service-account-signing-key-file=" + signing_key,
          "--service-account-issuer=https://127.0.0.1:" + port, "--service-cluster-ip-range=127.1.0.0/16",
          // No controller makes the default account that this would demand of a Pod.
          "--disable-admission-plugins=ServiceAccount"};
}

}  // namespace tenure::detail::kube
