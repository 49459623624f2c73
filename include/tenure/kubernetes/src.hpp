#pragma once

// For separate compilation of the Kubernetes and etcd parts: include this in exactly one unit of the program, and
// <tenure/src.hpp> in that unit or in another. A program with a cache also needs <tenure/kubernetes/cache_src.hpp>.

#ifndef TENURE_SEPARATE_COMPILATION
#error "define TENURE_SEPARATE_COMPILATION for every unit of the program, or do not include this header"
#endif

#include <tenure/etcd/src.hpp>
#include <tenure/kubernetes/detail/client/client.ipp>
#include <tenure/kubernetes/detail/cluster.ipp>
#include <tenure/kubernetes/detail/controller/objects.ipp>
#include <tenure/kubernetes/detail/controller/reconcile.ipp>
#include <tenure/kubernetes/detail/events/events.ipp>
#include <tenure/kubernetes/detail/events/object_events.ipp>
#include <tenure/kubernetes/detail/fake/control_plane.ipp>
#include <tenure/kubernetes/detail/fake/fake_api.ipp>
#include <tenure/kubernetes/detail/fence/fence.ipp>
#include <tenure/kubernetes/detail/fence/fence_manifests.ipp>
#include <tenure/kubernetes/detail/label/leader_label.ipp>
#include <tenure/kubernetes/detail/lease/electors.ipp>
#include <tenure/kubernetes/detail/lease/lease_lock.ipp>
#include <tenure/kubernetes/detail/lease/listing.ipp>
#include <tenure/kubernetes/detail/lease/witness.ipp>
#include <tenure/kubernetes/detail/members/members.ipp>

#if __has_include(<range/v3/version.hpp>)
#include <tenure/kubernetes/detail/voters/voters.ipp>
#include <tenure/kubernetes/detail/voters/voters_gate.ipp>
#endif
