#include "cli/chosen_lock.hpp"

#include <memory>
#include <stop_token>
#include <utility>

#include <tenure/kubernetes.hpp>
#include <tenure/lock/file_lock.hpp>

#include "cli/cluster.hpp"

namespace cli {

void lock_flags::add_to(command_line& line) {
  line.add_text({.names = "NAME", .value = "", .help = "The Lease, or with --etcd the key", .may_be_empty = true},
                name);
  line.add_text({"--lock-file", "FILE", "Use this file as the lock, in place of a Lease"}, lock_file);
  line.add_switch("--trust-volume", "Vouch for a file's volume, though several hosts could mount it", trust_volume);
  add_cluster_flags(line, cluster);
  etcd.add_to(line);
}

chosen_lock::chosen_lock(const lock_flags& asked, const std::stop_token& stop) : chosen_lock{open(asked, stop)} {}

chosen_lock::chosen_lock(tenure::any_lock lock, shared_cluster of)
    : any_lock{std::move(lock)}, cluster_{std::move(of)} {}

chosen_lock chosen_lock::open(const lock_flags& asked, const std::stop_token& stop) {
  const auto keys = asked.etcd.connect();
  if (keys && !asked.lock_file.empty()) throw tenure::settings_error{"give --etcd or --lock-file, not both"};
  if (keys || !asked.lock_file.empty()) refuse_cluster_flags(asked.cluster, keys ? "--etcd" : "--lock-file");
  if (!asked.lock_file.empty()) return {tenure::file_lock{asked.lock_file, {asked.trust_volume}}, nullptr};
  if (asked.trust_volume && !asked.has_other_file) throw tenure::settings_error{"--trust-volume needs --lock-file"};
  if (asked.name.empty()) {
    throw tenure::settings_error{keys ? "give the NAME of a key; see --help"
                                      : "give the NAME of a Lease, or --lock-file; see --help"};
  }
  if (keys) return {keys->key(asked.name), nullptr};
  const auto connected =
      std::make_shared<const tenure::kubernetes::cluster>(tenure::kubernetes::connect(asked.cluster));
  auto lease = connected->lease(asked.name);
  if (asked.one_shot) connected->wait_for_credentials(stop);
  return {std::move(lease), connected};
}

}  // namespace cli
