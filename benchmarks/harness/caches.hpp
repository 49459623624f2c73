#pragma once

#include <chrono>
#include <cstddef>
#include <filesystem>
#include <random>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

#include <tenure/kubernetes.hpp>
#include <tenure/kubernetes/reconcile.hpp>

#include "../real_objects.hpp"
#include "local.hpp"
#include "parallel.hpp"
#include "probes.hpp"
#include "report.hpp"
#include "support/fixture/proxy.hpp"

// A cache of objects of real size, beside the Pod informer of kube-controller-manager.

namespace bench::caching {

namespace k8s = tenure::kubernetes;
using words = std::vector<std::string>;

/// A control plane of its own, with objects in groups of a hundred.
class stocked_cluster {
 public:
  static constexpr std::size_t group_size = 100;

  /// The peer deletes a Pod whose Node does not exist.
  stocked_cluster() { k8s::must(api_.create({"v1", "nodes"}, {{"metadata", {{"name", "node"}}}})); }

  [[nodiscard]] const support::control_plane& plane() const { return plane_; }

  [[nodiscard]] words ours(const words& mode, std::uint16_t port = 0) const {
    words line{program("cache-load"), plane_.kubeconfig({.port = port})};
    line.insert(line.end(), mode.begin(), mode.end());
    return line;
  }

  [[nodiscard]] words theirs() const {
    return {support::require_program("kube-controller-manager"), "--kubeconfig=" + plane_.kubeconfig(),
            "--controllers=pod-garbage-collector-controller", "--leader-elect=false", "--secure-port=0"};
  }

  /// Until there are `count`. Each group has a ReplicaSet for its owner.
  void add_pods(std::size_t count) {
    auto spec = pod_spec();
    spec["nodeName"] = "node";
    auto set =
        R"({"spec": {"selector": {"matchLabels": {"app": "shop"}}, "template": {"metadata": {"labels": {"app": "shop"}}}}})"_json;
    set["spec"]["template"]["spec"] = spec;
    for (; pods_ < count; pods_ += group_size) {
      set["metadata"] = metadata_for(pods_);
      const auto owner = k8s::must(api_.create({"apps/v1", "replicasets", "default"}, set));
      in_parallel(group_size, [&](std::size_t number) {
        json pod{{"metadata", metadata_for(pods_ + number)}, {"spec", spec}};
        k8s::set_controller(pod, owner);
        k8s::must(api_.create({"v1", "pods"}, pod));
      });
    }
  }

  /// Each has 200 KB of random data, as JSON counts it.
  void add_secrets(std::size_t count) const {
    in_parallel(count, [&](std::size_t number) {
      std::mt19937 random{static_cast<unsigned>(number)};
      std::string data(200'000, ' ');
      for (char& c : data) c = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"[random() % 64];
      k8s::must(
          api_.create({"v1", "secrets", "default"}, {{"metadata", metadata_for(number)}, {"data", {{"a", data}}}}));
    });
  }

  void add_custom_resources(std::size_t count) const {
    plane_.apply(R"({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
      "metadata": {"name": "shops.example.com"},
      "spec": {"group": "example.com", "scope": "Namespaced", "names": {"plural": "shops", "kind": "Shop"},
               "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema":
                 {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}}]}})");
    const k8s::resource shops{"example.com/v1", "shops", "default"};
    if (!support::eventually([&] { return !api_.list(shops).error; }))
      throw std::runtime_error{"the CRD is not served"};
    const auto spec = pod_spec();
    in_parallel(count, [&](std::size_t number) {
      k8s::must(api_.create(
          shops,
          {{"apiVersion", shops.api_version}, {"kind", "Shop"}, {"metadata", metadata_for(number)}, {"spec", spec}}));
    });
  }

  /// One at a time, so that each is an event of its own.
  void annotate_pods(std::size_t count) const {
    for (std::size_t number = 0; number < count; ++number) {
      const json edit{{"metadata", {{"annotations", {{"edit", unique_name("edit")}}}}}};
      k8s::must(api_.patch({"v1", "pods", "default"}, "shop-" + std::to_string(number % pods_), edit));
    }
  }

  [[nodiscard]] std::size_t pod_bytes() const {
    return k8s::must(api_.get({"v1", "pods", "default"}, "shop-0")).dump().size();
  }

 private:
  static json metadata_for(std::size_t number) {
    const auto group = 'g' + std::to_string(number / group_size);
    return {{"name", "shop-" + std::to_string(number)},
            {"labels", {{"app", "shop"}, {"group", group}, {"tier", "web"}, {"version", "1.42.0"}}}};
  }

  support::control_plane plane_;
  k8s::client api_{k8s::connect({.kubeconfig = plane_.kubeconfig()})};
  std::size_t pods_ = 0;
};

/// Starts it, and returns when its cache is filled.
inline support::process filled(const words& command) {
  support::process started{command};
  const bool is_ours = command.front() == program("cache-load");
  const auto said = is_ours ? started.wait_for_text(support::stream::out, "ready")
                            : started.wait_for_text(support::stream::err, R"("Caches are synced" controller="GC")");
  if (!said) throw std::runtime_error{"a cache was not filled:\n" + started.err()};
  return started;
}

struct fill_cost {
  double cpu = 0;
  double mebibytes = 0;
  double server_cpu = 0;  ///< With etcd's.
};

/// The medians of some rounds.
inline fill_cost cost_of_filling(const stocked_cluster& site, const words& command, int rounds) {
  const auto spent_by_servers = [&] {
    return seconds(cpu_time(site.plane().server()) + cpu_time(site.plane().etcd().member()));
  };
  samples cpu;
  samples mebibytes;
  samples server_cpu;
  for (int round = 0; round < rounds; ++round) {
    const double before = spent_by_servers();
    const auto running = filled(command);
    cpu.add(seconds(cpu_time(running)));
    mebibytes.add(peak_resident_mib(running));
    server_cpu.add(spent_by_servers() - before);
  }
  return {cpu.median(), mebibytes.median(), server_cpu.median()};
}

inline std::string mib_text(double value) { return fixed(value, 1) + " MiB"; }

inline void measure_pods(stocked_cluster& site, const cache_plan& size, report& out) {
  const auto cost = [&](const words& command) { return cost_of_filling(site, command, size.rounds); };
  const auto our_empty = cost(site.ours({"owners"}));
  const auto their_empty = cost(site.theirs());
  site.add_pods(size.pods / 10);
  const auto few = cost(site.ours({"owners"}));
  site.add_pods(size.pods);
  const auto theirs = cost(site.theirs());
  const auto ours = cost(site.ours({"owners"}));

  const auto pods =
      std::to_string(size.pods) + " Pods of " + fixed(static_cast<double>(site.pod_bytes()) / 1000, 1) + " KB";
  const double cpu = ours.cpu - our_empty.cpu;
  const double their_cpu = theirs.cpu - their_empty.cpu;
  out.add({"CPU to fill with " + pods, time_text(cpu), "client-go: " + time_text(their_cpu)});
  out.add({"The servers' CPU for that", time_text(ours.server_cpu), "client-go: " + time_text(theirs.server_cpu)});
  out.add({"Peak memory", mib_text(ours.mebibytes), "client-go: " + mib_text(theirs.mebibytes)});
  const double each = (ours.mebibytes - our_empty.mebibytes) * 1024 / static_cast<double>(size.pods);
  const double each_of_few = (few.mebibytes - our_empty.mebibytes) * 10240 / static_cast<double>(size.pods);
  out.add_detail({"Memory for each Pod", fixed(each, 1) + " KiB", fixed(each_of_few, 1) + " KiB at a tenth the size"});

  const auto us = filled(site.ours({"owners"}));
  const auto peer = filled(site.theirs());
  std::this_thread::sleep_for(1s);  // Each looks at all that it has, once.
  const auto our_before = cpu_time(us);
  const auto their_before = cpu_time(peer);
  site.annotate_pods(size.events);
  const double event = seconds(cpu_time(us) - our_before) / static_cast<double>(size.events);
  const double their_event = seconds(cpu_time(peer) - their_before) / static_cast<double>(size.events);
  out.add({"CPU for one event", time_text(event), "client-go: " + time_text(their_event)});
}

inline void measure_other_kinds(const stocked_cluster& site, const cache_plan& size, report& out) {
  const auto fill = [&](const words& mode) {
    const support::proxy counter{site.plane().port()};
    const auto cost = cost_of_filling(site, site.ours(mode, counter.port()), 1);
    const double megabytes = static_cast<double>(counter.counts().bytes_to_client) / 1e6;
    out.require(mode.front() != "metadata" || megabytes < 1, "more than metadata travelled");
    return time_text(cost.cpu) + " of CPU, " + fixed(megabytes, 2) + " MB sent, " + mib_text(cost.mebibytes);
  };
  site.add_custom_resources(size.pods / 5);
  out.add_detail(
      {std::to_string(size.pods / 5) + " custom resources, one trial", fill({"keep", "example.com/v1", "shops"})});
  site.add_secrets(size.secrets);
  out.add({std::to_string(size.secrets) + " Secrets of 200 KB, metadata only, one trial",
           fill({"metadata", "v1", "secrets"}), "whole: " + fill({"keep", "v1", "secrets"})});
}

inline void measure_reads(const stocked_cluster& site, const cache_plan& size, report& out) {
  const auto times = json::parse(output_of(site.ours({"reads"})));
  for (const std::string kind : {"Pod", "Secret"}) {
    const auto& of_kind = times.at(kind == "Pod" ? "pods" : "secrets");
    out.add_detail({"`get` of a " + kind + " as JSON", time_text(of_kind.at("get")),
                    "a copy of its tree: " + time_text(of_kind.at("copy"))});
  }
  const auto of_all = " of " + std::to_string(size.pods) + " Pods";
  const double by_field = times.at("by_field").get<double>() / static_cast<double>(size.pods);
  const double by_label = times.at("by_label").get<double>() / stocked_cluster::group_size;
  out.add_detail({"Picking 100" + of_all + " by label", time_text(by_label) + " for each of the 100"});
  out.add_detail({"Picking by a field", time_text(by_field) + " for each" + of_all});
  out.add({"`get` of a Pod into eight fields", time_text(times.at("typed_get")),
           "as JSON: " + time_text(times.at("pods").at("get"))});
  out.add({"`list` of 100 by label, likewise", time_text(times.at("typed_list")),
           "as JSON: " + time_text(times.at("list"))});
}

inline void measure_writes(const stocked_cluster& site, report& out) {
  const auto time_ensure = [&](const std::string& name) {
    return std::stod(
        output_of({program(name), site.plane().kubeconfig({.namespace_name = site.plane().new_namespace()})}));
  };
  out.add({"`ensure` of five unchanged children", time_text(time_ensure("ensure-load"))});
  if (std::filesystem::exists(program("released-ensure-load"))) {
    out.add_detail({"The same in the last release", time_text(time_ensure("released-ensure-load"))});
  }

  support::proxy link{site.plane().port()};
  link.set_latency(25ms);
  samples shares;
  for (int round = 0; round < 3; ++round) {
    const auto times = json::parse(output_of(site.ours({"writes"}, link.port())));
    shares.add(times.at("warm").get<double>() / times.at("cold").get<double>());
  }
  out.add_detail({"The first 256 writes of 64 workers, 50 ms from the server",
                  fixed(shares.median(), 2) + " of a warm pool's rate" + shares.count_text()});
}

}  // namespace bench::caching

namespace bench {

inline void measure_caches(const testbed& /*shared*/, const plan& size, report& out) {
  caching::stocked_cluster site;
  caching::measure_pods(site, size.cache, out);
  caching::measure_other_kinds(site, size.cache, out);
  caching::measure_reads(site, size.cache, out);
  caching::measure_writes(site, out);
}

}  // namespace bench
