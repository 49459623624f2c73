#pragma once

// Elections on Kubernetes Leases. For requests of your own, include <tenure/kubernetes/client.hpp> as well.

#include <tenure/kubernetes/cluster.hpp>
#include <tenure/kubernetes/connect_options.hpp>
#include <tenure/kubernetes/lease_lock.hpp>
