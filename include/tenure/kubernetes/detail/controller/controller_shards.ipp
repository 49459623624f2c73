#pragma once

#include <memory>
#include <string>
#include <vector>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/controller.hpp>
#include <tenure/kubernetes/detail/controller/controller_core.hpp>
#include <tenure/kubernetes/members.hpp>
#include <tenure/manager/options.hpp>
#include <tenure/spread.hpp>

namespace tenure::kubernetes {

TENURE_INLINE std::vector<controller::part> controller::divide(const std::string& name, const placement& where,
                                                               const manager_options& managed) const {
  const auto count = core_->options().shards;
  // Another operator in the same namespace may well have a controller of the same name, but not the same Lease.
  const auto unplaced = managed.lease.empty() ? name : managed.lease + '-' + name;
  const auto& base = where.lease.name.empty() ? unplaced : where.lease.name;
  core_->place(name, base);
  auto each = where;
  if (count == 0) {
    each.shard = {base, 0, 0};
    return {{name, [self = *this](const term& during, const ready_signal& ready) { self.run(during, ready); }, each}};
  }
  std::shared_ptr<spread<members>> group;  // The runnables keep it, so it leaves with the manager.
  const auto& connected = core_->cache().cluster();
  if (connected && managed.leader_election && !where.steering) {
    const auto& home = where.lease.namespace_name.empty() ? managed.namespace_name : where.lease.namespace_name;
    const auto report = [kept = core_](const event& happened) { kept->cache().report(happened); };
    group = std::make_shared<spread<members>>(members{*connected, base, home},
                                              spread_options{.identity = managed.identity,
                                                             .timings = where.lease.timings.value_or(managed.timings),
                                                             .on_event = report});
    each.steering = group->steering();
  }

  std::vector<part> parts;
  for (const shard& one : shards(base, count)) {
    each.shard = one;
    const auto body = [self = *this, index = one.index, group](const term& during, const ready_signal& ready) {
      self.run_shard(during, index, ready);
    };
    parts.push_back({name + '-' + std::to_string(one.index), body, each});
  }
  return parts;
}

}  // namespace tenure::kubernetes
