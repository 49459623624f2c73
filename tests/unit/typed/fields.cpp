#include <string>

#include "every_field.hpp"
#include "support/catch.hpp"

namespace typed {

using support::contains;

TEST_CASE("a described struct has its defaults, and comes back from its JSON") {
  const auto least = R"({"image": "a", "unknown": 1, "word": null})"_json.get<spec>();
  CHECK(json(least) ==
        R"({"image": "a", "on": true, "tiny": 0, "replicaCount": 1, "huge": 0, "ratio": 0.5, "tier": "LowCost",
      "limits": {"cpus": 2, "note": ""}, "memory": "1Gi", "timeout": "1m30s", "target": "http"})"_json);

  const auto all =
      R"({"image": "", "on": false, "tiny": -128, "replicaCount": 3, "huge": 9223372036854775807, "ratio": 1.0,
      "tier": "SSD", "namespace": "", "word": "a\u00e9-b", "ports": [{"name": "\u00e9\u00e9\u00e9", "number": 65535}], "grid": [[true], []],
      "sizes": {"a": "1.5e3"}, "limits": {"cpus": 8, "note": "x", "zone": "z"}, "admin": {"name": "a", "number": 80},
      "memory": "500m", "timeout": "1h0m0.5s", "notBefore": "2030-01-31T08:00:00Z", "target": 80, "raw": {"a": [null]},
      "raws": [1, "b"], "pod-IP": -1, "gates": [{"type": "A", "status": "Unknown", "reason": "", "message": "m"}]})"_json;
  const auto read = all.get<spec>();
  CHECK(json(read) == all);
  CHECK(read.timeout == 1h + 500ms);
  CHECK(read.sizes.at("a").value() == 1500);
  CHECK(read.memory.value() == 0.5);
  CHECK(k8s::quantity{"2Gi"}.value() == 2147483648.0);
  CHECK(R"({"image": "a", "limits": {}})"_json.get<spec>().limits.cpus == 1);
}

TEST_CASE("an error names the path and what is wanted, and shows no value") {
  const auto [text, error] = GENERATE(table<std::string, std::string>(
      {{R"({"image": null})", "image is required"},
       {R"({"ports": [{"name": "a"}, {"name": "secret"}]})", "ports[1].name must have at most 3 characters"},
       {R"({"ports": [{"name": "a", "number": 65536}]})", "ports[0].number must be from 0 to 65535"},
       {R"({"replicaCount": "secret"})", "replicaCount must be an integer"},
       {R"({"replicaCount": -1})", "replicaCount must be at least 0"},
       {R"({"sizes": {"a": "secret"}})", "sizes.a must be a quantity"},
       {R"({"tier": "secret"})", "tier must be one of LowCost, SSD"},
       {R"({"word": "secret"})", "word must match"},
       {R"({"gates": [{"type": "A", "status": "secret"}]})", "gates[0].status must be one of"}}));
  json given{{"image", "a"}};
  given.update(json::parse(text));
  CHECK_THROWS_WITH(given.get<spec>(), contains(error) && !contains("secret"));
}

TEST_CASE("a pattern is checked on a long text without running out of stack") {
  json given{{"image", "a"}, {"word", std::string(100'000, 'x') + "123"}};
  CHECK(given.get<spec>().word.size() == 100'003);
}

struct late_default {
  int count = 0;
  std::map<std::string, int> not_constant{};
};
TENURE_FIELDS(late_default, (count, k8s::minimum(1)), not_constant);

struct open_bracket {
  std::string text{};
};
TENURE_FIELDS(open_bracket, (text, k8s::pattern("a)(b")));

TEST_CASE("what cannot be found wrong at compile time is refused when the CRD is made") {
  CHECK_THROWS_WITH((k8s::custom_resource<"a.b/v1", "A", late_default>::definition()),
                    contains("spec.count must be at least 1"));
  CHECK_THROWS_WITH((k8s::custom_resource<"a.b/v1", "A", open_bracket>::definition()), contains("is not valid"));
}

TEST_CASE("a kind's plural is as in English, unless it is given") {
  CHECK(policy::resource().plural == "policies");
  CHECK(k8s::custom_resource<"a.b/v1", "Gateway", limits>::resource().plural == "gateways");
  CHECK(k8s::custom_resource<"a.b/v1", "Mailbox", limits>::resource().plural == "mailboxes");
  CHECK((mouse::resource().plural == "mice" && mouse::resource().cluster_scoped));
}

}  // namespace typed
