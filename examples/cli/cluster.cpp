#include <tenure/election/failure.hpp>

#include "cli/cluster.hpp"

#include <string>

namespace cli {

void add_cluster_flags(command_line& line, tenure::kubernetes::connect_options& target) {
  const auto add = [&line](const char* name, const char* value, const char* help, std::string& text) {
    line.add_text({.names = name, .value = value, .help = help, .may_be_empty = true}, text);
  };
  add("--kubeconfig", "FILE", "Default: $KUBECONFIG, the pod's account, then ~/.kube/config", target.kubeconfig);
  add("--context", "NAME", "The kubeconfig context", target.context);
  add("-n,--namespace", "NAME", "Default: the context's or the pod's", target.namespace_name);
}

void refuse_cluster_flags(const tenure::kubernetes::connect_options& given, const std::string& other_store) {
  const char* const ignored = !given.kubeconfig.empty()       ? "--kubeconfig"
                              : !given.context.empty()        ? "--context"
                              : !given.namespace_name.empty() ? "--namespace"
                                                              : nullptr;
  if (ignored == nullptr) return;
  throw tenure::settings_error{ignored + (" is only for Kubernetes Leases, and means nothing with " + other_store)};
}

}  // namespace cli
