#pragma once

// A lock in etcd, for servers outside Kubernetes. Link `tenure::kubernetes`, which brings libcurl.

#include <tenure/etcd/cluster.hpp>
#include <tenure/etcd/connect_options.hpp>
