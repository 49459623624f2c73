// The helpers of a reconciler on the public control plane, with the server's own dry run as the judge of `ensure`.

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <optional>
#include <random>
#include <thread>

#include <tenure/kubernetes/control_plane.hpp>
#include <tenure/kubernetes/object_events.hpp>

#include "children.hpp"
#include "on_cluster.hpp"
#include "support/scratch.hpp"
#include "unit/controller/second_day.hpp"

namespace widgets {
namespace {

using tenure::testing::control_plane;

const control_plane& plane() {
  static const control_plane shared = [] {
    for (const char* name : {"etcd", "kube-apiserver"}) static_cast<void>(support::require_program(name));
    control_plane started;
    started.define(widget_kind, {"Widget"});
    started.define({widget_kind.api_version, "gadgets"}, {"Gadget"});
    return started;
  }();
  return shared;
}

std::ptrdiff_t processes_naming(const std::string& path) {
  return std::ranges::count_if(std::filesystem::directory_iterator{"/proc"}, [&](const auto& entry) {
    return support::read_file(entry.path() / "cmdline").find(path) != std::string::npos;
  });
}

/// Whether a forced apply of `wanted` would change anything, or the owner of any field. Nothing if it would be refused.
std::optional<bool> needs_apply(const owner_site<control_plane>& at, const k8s::resource& of, json wanted) {
  auto present = must(at.api.get(of, "child"));
  k8s::set_controller(wanted, must(at.api.get(at.widgets, "a")));
  for (const char* mark : {"tenure/applied", "tenure/applied-by"}) {
    wanted["metadata"]["annotations"][mark] = present["metadata"]["annotations"][mark];
  }
  auto reply = at.api.apply(of, wanted, {.force = true}, {.dry_run = true});
  if (!reply) return std::nullopt;
  for (json* each : {&present, &reply.body}) {
    (*each)["metadata"].erase("generation");  // An empty list can raise it, and change nothing else.
    json owners;
    for (json& entry : (*each)["metadata"]["managedFields"])
      owners[entry["manager"].dump() + entry["operation"].dump()] = entry["fieldsV1"];
    (*each)["metadata"]["managedFields"] = owners;
  }
  UNSCOPED_INFO("an apply would " << json::diff(present, reply.body).dump());
  return present != reply.body;
}

/// Changes, removes or adds to one random part of `object`, and gives what it did.
json edit_at_random(json& object, std::mt19937& random) {
  const auto before = object;
  auto parts = object;
  for (const char* name : {"apiVersion", "kind", "status"}) parts.erase(name);
  parts["metadata"] = {{"labels", object["metadata"]["labels"]}};
  const auto leaves = parts.flatten();
  json::json_pointer where{std::next(leaves.begin(), static_cast<long>(random() % leaves.size())).key()};
  while (random() % 3 == 0 && !where.parent_pointer().parent_pointer().empty()) where.pop_back();
  json& part = object[where];
  json& parent = object[where.parent_pointer()];

  if (random() % 3 == 0) {
    parent.is_array() ? parent.erase(std::stoul(where.back())) : void(parent.erase(where.back()));
  } else if (part.is_array() && part.size() > 1 && random() % 2 == 0) {
    std::swap(part.front(), part.back());
  } else if (part.is_array() && !part.empty()) {
    json more = part.front();
    for (const char* key : {"name", "key", "mountPath"}) {
      if (more.contains(key)) more[key] = more[key].get<std::string>() + "x";
    }
    for (const char* key : {"port", "containerPort"}) {
      if (more.contains(key)) more[key] = 1000 + random() % 1000;
    }
    part.push_back(more.is_string() ? json("list") : more);
  } else if (part.is_object()) {
    part["more"] = "eHl6";
  } else {
    part = part.is_boolean() ? json(part == false) : part.is_number() ? json(part.get<int>() + 1) : json("eHl6");
  }
  return json::diff(before, object);
}

}  // namespace

TEST_CASE("children on a real API server") { check_children(plane()); }

TEST_CASE("calls on a real API server") { check_calls(plane()); }

TEST_CASE("after any edit, ensure leaves a child as a forced apply would, and writes only if that changes it") {
  const auto [plural, wanted] = GENERATE(from_range(ordinary_children()));
  const char* const seed = std::getenv("TENURE_ENSURE_SEED");
  std::mt19937 random{seed != nullptr ? static_cast<unsigned>(std::stoul(seed)) : 1U};
  owner_site at{plane()};
  const auto of = at.kind(wanted["apiVersion"], plural);
  INFO(plural);
  CHECK(at.ensure(of, wanted).size() == 1);
  REQUIRE(at.errors.empty());

  int edits = 0;
  for (int round = 0; round < 40; ++round) {
    auto edited = must(at.api.get(of, "child"));
    INFO("the edit " << edit_at_random(edited, random).dump());
    edited["metadata"].erase("managedFields");
    if (!at.api.update(of, edited)) continue;
    ++edits;
    const auto was_needed = needs_apply(at, of, wanted);
    CHECK(at.ensure(of, wanted).empty() == (was_needed == false));
    if (!was_needed && !at.errors.empty()) {
      must(at.api.remove(of, "child"));
      at.ensure(of, wanted);
    }
    REQUIRE(at.errors.empty());
    REQUIRE(needs_apply(at, of, wanted) == false);
    REQUIRE(at.ensure(of, wanted).empty());
  }
  CHECK(edits >= 5);
}

TEST_CASE("a Service's port is put back, can still be dropped, and keeps its place") {
  owner_site at{plane()};
  const auto services = at.kind("v1", "services");
  auto wanted = R"({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "child"},
                          "spec": {"ports": [{"port": 80}]}})"_json;
  at.ensure(services, wanted);
  must(at.api.modify(services, "child", [](json& it) { it["spec"]["ports"][0]["port"] = 81; }));
  at.ensure(services, wanted);
  CHECK(at.errors.empty());
  const auto ports = must(at.api.get(services, "child"))["spec"]["ports"];
  CHECK((ports.size() == 1 && ports[0]["port"] == 80));

  wanted["spec"]["ports"] = R"([{"name": "b", "port": 82}, {"name": "a", "port": 83}])"_json;
  at.ensure(services, wanted);
  must(at.api.modify(services, "child", [](json& it) { std::swap(it["spec"]["ports"][0], it["spec"]["ports"][1]); }));
  at.ensure(services, wanted);
  const auto later = must(at.api.get(services, "child"))["spec"]["ports"];
  CHECK((later.size() == 2 && later[0]["port"] == 82));
}

TEST_CASE("a volume, a probe or a variable that was given another source is put back") {
  owner_site at{plane()};
  auto wanted = deployment("a");
  wanted["spec"]["template"]["spec"] = R"({"volumes": [{"name": "v", "configMap": {"name": "a"}}], "containers": [
      {"name": "c", "image": "none", "env": [{"name": "A", "value": "1"}], "livenessProbe": {"tcpSocket": {"port": 80}}}]})"_json;
  at.ensure(at.deployments, wanted);
  const auto before = must(at.api.get(at.deployments, "child"))["spec"];
  const auto [where, other] = GENERATE(table<std::string, std::string>(
      {{"/volumes/0", R"({"name": "v", "emptyDir": {}})"},
       {"/containers/0/env/0", R"({"name": "A", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}})"},
       {"/containers/0/livenessProbe", R"({"exec": {"command": ["true"]}})"}}));
  const json edit{{"op", "replace"}, {"path", "/spec/template/spec" + where}, {"value", json::parse(other)}};
  must(at.api.patch(at.deployments, "child", json::array({edit}), k8s::patch_type::json));
  at.ensure(at.deployments, wanted);
  CHECK(at.errors.empty());
  CHECK(must(at.api.get(at.deployments, "child"))["spec"] == before);
  CHECK(at.ensure(at.deployments, wanted).empty());
}

TEST_CASE("a child of version 0.2 is taken up with one write at most, which changes only its metadata") {
  auto [plural, wanted] = GENERATE(from_range(ordinary_children()));
  if (plural == "secrets") wanted["stringData"]["c"] = "c";
  owner_site at{plane()};
  const auto of = at.kind(wanted["apiVersion"], plural);
  auto old = wanted;
  k8s::set_controller(old, must(at.api.get(at.widgets, "a")));
  old["metadata"]["annotations"]["tenure/applied"] = "81";
  old = must(at.api.apply(of, old, {.force = true}));
  INFO(plural);
  CHECK(at.ensure(of, wanted).size() == 1);
  CHECK(at.ensure(of, wanted).empty());
  auto now = must(at.api.get(of, "child"));
  now["metadata"] = old["metadata"];
  CHECK(now == old);
}

TEST_CASE("a condition on a kind without observedGeneration is written once") {
  const owner_site at{plane()};
  must(at.api.create(at.deployments, deployment("a")));
  const auto log = std::make_shared<write_log>(at.api);
  const k8s::cache cache{kube::client_access::make(log), {.on_event = {}}};
  const auto reconcile = [](k8s::request& r) {
    k8s::set_condition(r.object, {"Checked", true, "Fine"});
    r.write_status();
  };
  tenure::testing::controller_harness harness{plane(), {{cache, at.deployments, {}, reconcile}}};
  harness.settle();
  CHECK(k8s::find_condition(must(at.api.get(at.deployments, "child")), "Checked"));
  log->sent.take();
  harness.end_term();
  CHECK(harness.settle() == 1);
  CHECK(log->sent.take().empty());
}

TEST_CASE("our own write stays in a cache whose selector names no path") {
  const owner_site at{plane()};
  const auto jobs = at.kind("batch/v1", "jobs");
  const auto job = R"({"metadata": {"name": "j"}, "spec": {"template": {"spec": {"restartPolicy": "Never",
                       "containers": [{"name": "c", "image": "none"}]}}}})"_json;
  std::optional<bool> is_cached;
  decltype(at)::replica one{at, {{jobs, "", "status.successful=0"}}, [&](k8s::request& r) {
                              must(r.api.create(jobs, job));
                              is_cached = r.cache.get(jobs, "j").has_value();
                            }};
  one.harness.settle();
  CHECK(is_cached == true);
}

TEST_CASE("an Event is recorded whatever the bytes and the length of its texts") {
  const owner_site at{plane()};
  std::string name = "x";
  while (name.size() < 400) name += "\xC3\xA9";
  auto object = role();
  object["metadata"]["name"] = name;
  object = must(at.api.create(at.kind("rbac.authorization.k8s.io/v1", "roles"), object));
  const k8s::object_events events{at.api, "test"};
  events.warning(object, "\xFF" + name, "\xFF" + std::string(2'000'000, 'x'));
  CHECK(eventually([&] { return must(at.api.list(at.kind("v1", "events")))["items"].size() == 1; }));
}

TEST_CASE("a test program that holds a control plane until it is killed", "[.holder]") {
  std::puts(plane().kubeconfig().c_str());
  std::fflush(stdout);
  std::this_thread::sleep_for(support::patience);
  FAIL("nobody killed it");
}

TEST_CASE("a control plane's servers end with a test program that is killed") {
  static_cast<void>(support::require_program("kube-apiserver"));
  const support::process holder{{std::filesystem::read_symlink("/proc/self/exe"), "[.holder]"}};
  const auto home =
      std::filesystem::path{holder.wait_for_text(support::stream::out, "kubeconfig").value()}.parent_path();
  CHECK(processes_naming(home) == 2);
  holder.signal(SIGKILL);
  CHECK(eventually([&] { return processes_naming(home) == 0; }));
  std::filesystem::remove_all(home);
}

TEST_CASE("a control plane installs CRDs as people save them, collects garbage, and leaves nothing behind") {
  for (const char* name : {"kube-apiserver", "kube-controller-manager"})
    static_cast<void>(support::require_program(name));
  const support::scratch folder;
  folder.write("notes.txt", "{");
  folder.write("all.yml",
               "\xEF\xBB\xBF# Ours.\r\n---\r\n{apiVersion: v1, kind: Namespace}\r\n---\r\n"
               R"(
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.test.example.com}
spec:
  group: test.example.com
  scope: Namespaced
  names: {plural: widgets, kind: Widget}
  versions:
    - {name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {
        spec: {type: object, properties: {size: {type: number, minimum: 0.50}}}}}}}
---
)");
  std::filesystem::path home;
  {
    const control_plane own{{.crds = {folder.path()}, .garbage_collector = true}};
    home = std::filesystem::path{own.kubeconfig()}.parent_path();
    CHECK_THROWS_WITH(own.install(folder / "notes.txt"), contains("notes.txt"));
    owner_site at{own};
    CHECK(at.api.create(at.widgets, widget("small", -1)).status == 422);
    decltype(at)::replica one{at, {at.maps}, [&](k8s::request& r) {
                                if (!r.deleted()) r.ensure(at.maps, config_map("child"));
                              }};
    one.harness.settle();
    must(at.api.remove(at.widgets, "a", {k8s::propagation::foreground}));
    CHECK(eventually([&] {
      one.harness.settle();
      return at.api.get(at.widgets, "a").not_found();
    }));
    CHECK(at.api.get(at.maps, "child").not_found());
    CHECK(one.log->sent.take().size() == 1);
    CHECK(processes_naming(home) == 3);
  }
  CHECK(processes_naming(home) == 0);
  CHECK_FALSE(std::filesystem::exists(home));
}

}  // namespace widgets
