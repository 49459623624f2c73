// A real API server is the judge of the CRDs that we print, and of what our decoder takes.

#include <cstdint>
#include <stdexcept>
#include <string>

#include <tenure/kubernetes/manifests.hpp>
#include <tenure/kubernetes/reconcile.hpp>

#include "support/site.hpp"
#include "unit/typed/every_field.hpp"

namespace typed {
namespace {

using k8s::must;
using support::contains;

struct installed : support::site {
  installed() {
    server.apply(k8s::to_yaml({policy::definition(), mouse::definition(), quota::definition()}));
    REQUIRE(support::eventually([&] { return api.list(policies) && api.list(mouse::resource()); }));
  }

  k8s::client api{cluster};
  k8s::resource policies = policy::resource().in(space);
};

/// Near the edges of every type and rule.
const json odd_values =
    R"([null, true, 0, 1, -1, 1.5, 8, 9, 127, 128, -129, 65535, 65536, 2147483648, 9223372036854775807,
  9223372036854775808, 1e20, "", "a", "abcd", "\u00e9\u00e9\u00e9", "a\u00e9-b", "a-d", "x123y", "a-b\n", "SSD", "ssd", "LowCost", "1", "1.", ".5Ki", "+1e3",
  "1E", "1e", "1e100", "1ki", "1.2.3", "-", "0", "-90s", "1h1m1s1ms1\u00b5s1ns", "1d", "100000h", "1.s", "1 s", "2030-01-31T08:00:00Z",
  "2030-01-31T08:00:00.123456789+05:30", "2030-02-30T08:00:00Z", "2030-01-31t08:00:00z", "2030-01-31T24:00:00Z", "2030-01-31T08:00:60Z",
  "2030-01-31T08:00:00+24:00", "2030-01-31", "True", [], [null], [1], [[true]], [[1]], [{"name": "a"}], [{"name": "a"}, {"name": "b"}, {"name": "c"}],
  [{"number": 1}], [{"type": "A", "status": "True"}], [{"type": "A", "status": "True"}, {"type": "A", "status": "False"}], [{"type": "A"}],
  {}, {"a": null}, {"a": 1}, {"a": "1Gi", "b": 2, "c": 3}, {"a": 0.5}, {"name": "a"}, {"name": ""}, {"cpus": 9}, {"cpus": null, "zone": "z"}])"_json;

const auto paths =
    R"(["/image", "/on", "/tiny", "/replicaCount", "/huge", "/ratio", "/tier", "/namespace", "/word", "/ports", "/ports/0/number",
  "/grid", "/sizes", "/limits", "/limits/cpus", "/admin", "/memory", "/timeout", "/notBefore", "/target", "/raw", "/raws", "/pod-IP", "/gates",
  "/gates/0/lastTransitionTime"])"_json;

}  // namespace

TEST_CASE_METHOD(installed, "the server and the decoder agree on what is valid, and on every default") {
  std::size_t taken = 0;
  for (const std::string path : paths) {
    for (const auto& value : odd_values) {
      auto object = policy::object("a", {.image = "a"});
      object["spec"] = R"({"image": "a", "ports": [{"name": "a"}], "gates": [{"type": "A", "status": "True"}]})"_json;
      object["spec"][json::json_pointer{path}] = value;
      const auto reply =
          api.create(policies, object, {.dry_run = true, .field_validation = k8s::field_validation::ignore});
      std::string flaw;
      json decoded;
      try {
        decoded = object["spec"].get<spec>();
      } catch (const std::invalid_argument& refused) {
        flaw = refused.what();
      }
      CAPTURE(path, value, flaw, reply.error.value_or(tenure::failure{}).message);
      CHECK(flaw.empty() == !reply.error);
      if (!reply || !flaw.empty()) continue;
      ++taken;
      // The server rounds an integer that is too large for it.
      if (!value.is_number_unsigned() || value.get<std::uint64_t>() <= INT64_MAX)
        CHECK(json(reply.body["spec"].get<spec>()) == decoded);
      object["spec"] = decoded;
      CHECK(api.create(policies, object, {.dry_run = true}));
    }
  }
  CHECK(taken > 200);
}

TEST_CASE_METHOD(installed, "the server keeps each rule that only it can check, and each text as it was") {
  const auto crd =
      must(api.get({"apiextensions.k8s.io/v1", "customresourcedefinitions"}, "policies.typed.example.com"));
  CHECK(crd.at("/spec/versions/0/schema"_json_pointer) ==
        policy::definition().at("/spec/versions/0/schema"_json_pointer));
  CHECK(api.create(mouse::resource(),
                   {{"apiVersion", "typed.example.com/v1"}, {"kind", "Mouse"}, {"metadata", {{"name", space}}}}));
  CHECK_FALSE(api.create(policies, policy::object(std::string(21, 'a'), {})));
  must(api.create(policies, policy::object("a", {.image = "a", .namespace_ = "n"})));

  const auto [edit, refusal] =
      GENERATE(table<std::string, std::string>({{R"({"tier": "SSD"})", "cannot be changed"},
                                                {R"({"namespace": null})", "cannot be set or unset"},
                                                {R"({"pod-IP": 1})", "cannot be set or unset"},
                                                {R"({"limits": {"zone": "z"}})", "cannot be set or unset"},
                                                {R"({"replicaCount": 14})", "failed rule"},
                                                {R"({"image": "no"})", R"(not "that" image)"}}));
  CHECK_THAT(api.patch(policies, "a", {{"spec", json::parse(edit)}}).body.at("message").get<std::string>(),
             contains(refusal));
}

TEST_CASE_METHOD(installed, "kubectl scales a kind, and shows its columns under its short name") {
  must(api.create(policies, policy::object("a", {.image = "web"})));
  must(api.patch_status(policies, "a", R"({"status": {"conditions": [{"type": "Ready", "status": "False"}]}})"_json));
  kubectl({"scale", "pol/a", "--replicas=4"});
  CHECK(must(api.get(policies, "a"))["spec"]["replicaCount"] == 4);
  CHECK_THAT(kubectl({"get", "pol"}),
             contains("READY") && contains("False") && contains("web") && contains("1Gi") && contains("AGE"));
}

}  // namespace typed
