#pragma once

#include <chrono>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include <tenure/kubernetes/custom_resource.hpp>

// A kind with every type of field and every rule, and with names and texts that YAML or CEL could misread.

namespace typed {

namespace k8s = tenure::kubernetes;
using nlohmann::json;
using namespace std::chrono_literals;

enum class tier : std::uint8_t { low_cost, ssd };
TENURE_ENUM(tier, low_cost, (ssd, "SSD"));

struct port {
  std::string name{};
  std::uint16_t number = 80;
};
TENURE_FIELDS(port, (name, k8s::required, k8s::min_size(1), k8s::max_size(3)), (number, k8s::minimum(1)));

struct limits {
  int cpus = 1;
  std::string note = "none";
  std::optional<std::string> zone{};
};
TENURE_FIELDS(limits, (cpus, k8s::maximum(8.5), k8s::column), note, (zone, k8s::immutable));

struct spec {
  std::string image{};
  bool on = true;
  std::int8_t tiny = 0;
  int replica_count = 1;
  std::uint64_t huge = 0;
  double ratio = 0.5;
  typed::tier tier = tier::low_cost;
  std::optional<std::string> namespace_{};  // NOLINT(readability-identifier-naming): a keyword.
  std::string word{};
  std::vector<port> ports{};
  std::vector<std::vector<bool>> grid{};
  std::map<std::string, k8s::quantity> sizes{};
  typed::limits limits{.cpus = 2, .note = ""};
  port admin{};
  k8s::quantity memory{"1Gi"};
  std::chrono::milliseconds timeout = 90s;
  k8s::timestamp not_before{};
  k8s::int_or_string target = "http";
  json raw{};
  std::vector<json> raws{};
  std::optional<std::int64_t> pod_ip{};
  k8s::conditions gates{};
};
TENURE_FIELDS(
    spec, (image, k8s::required, k8s::column("Image: \"it\""), k8s::description("a: b\n- $(c) # \xE2\x80\xA8 \x7F")),
    (on, k8s::column), tiny, (replica_count, k8s::minimum(0), k8s::scale, k8s::rule("self != 13 &&\nself != 14")), huge,
    (ratio, k8s::minimum(0), k8s::maximum(1), k8s::column), (tier, k8s::immutable, k8s::column),
    (namespace_, k8s::immutable), (word, k8s::pattern(R"(^\w.?-[a-c]{1,2}$|\d{3})")),
    (ports, k8s::max_size(2), k8s::immutable), grid, (sizes, k8s::min_size(1), k8s::max_size(2), k8s::immutable),
    limits, (admin, k8s::immutable), (memory, k8s::column, k8s::immutable), (timeout, k8s::column),
    (not_before, k8s::column, k8s::immutable), (target, k8s::column), raw, raws,
    (pod_ip, k8s::json_name("pod-IP"), k8s::immutable), gates);

struct status {
  int ready = 0;
  std::string selector{};
  std::vector<port> open{};
  k8s::conditions conditions{};
};
TENURE_FIELDS(status, (ready, k8s::scale), (selector, k8s::scale), open, (conditions, k8s::column));

using policy =
    k8s::custom_resource<"typed.example.com/v1beta1", "Policy", spec, status, k8s::short_names<"pol", "p-1">,
                         k8s::max_name_size<20>, k8s::spec_rule<"self.image != 'no'", "not \"that\"\nimage">>;

struct range {
  int least = 1;
  int most = 3;
};
TENURE_FIELDS(range, least, most);

using quota = k8s::custom_resource<"typed.example.com/v1", "Quota", range, k8s::no_fields,
                                   k8s::spec_rule<"self.least <= self.most">>;

using mouse = k8s::custom_resource<"typed.example.com/v1", "Mouse", k8s::no_fields, k8s::no_fields, k8s::cluster_scoped,
                                   k8s::plural<"mice">>;

}  // namespace typed
