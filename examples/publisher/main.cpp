// Keeps a ConfigMap named `published` in every Namespace, as kube-controller-manager does with its root CA.

#include <cstddef>
#include <fstream>
#include <string>
#include <utility>
#include <vector>

#include <tenure/kubernetes/operator_program.hpp>

namespace {

namespace k8s = tenure::kubernetes;
using k8s::config_maps;
using nlohmann::json;

void publish(k8s::request& r, const json& data) {
  if (r.deleted() || r.being_deleted() || !r.cache.serves(r.key.name)) return;
  auto present = r.cache.get(config_maps, {r.key.name, "published"});
  if (present && (*present)["data"] == data) return;
  // Each write is conditional: a create on the name being free, and an update on the version that was read.
  json wanted = present ? std::move(*present) : json{{"metadata", {{"name", "published"}, {"namespace", r.key.name}}}};
  wanted["data"] = data;
  k8s::must(present ? r.api.update(config_maps, wanted) : r.api.create(config_maps, wanted));
}

json data_for(k8s::operator_program& program) {
  const auto path =
      program.text_flag("root-ca-file", "", "A file for the ConfigMaps to hold as ca.crt, in place of a short message");
  if (path.empty()) return {{"message", "This ConfigMap is kept in every Namespace."}};
  constexpr std::size_t most_bytes = 1'000'000;  // A ConfigMap holds 1 MiB.
  std::string text(most_bytes, '\0');
  std::ifstream file{path, std::ios::binary};
  text.resize(static_cast<std::size_t>(file.read(text.data(), most_bytes).gcount()));
  if (text.empty() || !file.eof())
    program.refuse("cannot read " + tenure::in_quotes(path) + ", or it is empty, or not under 1 MB");
  return {{"ca.crt", text}};
}

}  // namespace

int main(int argc, char** argv) {
  k8s::operator_program program{"publisher",
                                argc,
                                argv,
                                {.about = "Keeps a ConfigMap named published in every Namespace.",
                                 .defaults = {.health_probe_bind_address = "0", .metrics_bind_address = "0"},
                                 .namespaces = "*"}};
  const json data = data_for(program);
  const auto home_of = [](json& copy) {
    return std::vector<k8s::object_key>{{.name = k8s::key_of(copy).namespace_name}};
  };
  // A copy that is as it should be, such as the one that we have just written, needs no further look.
  const auto is_wrong = [&](json& /*before*/, json& after) { return after["data"] != data; };
  const k8s::watched copies{{config_maps, "", "metadata.name=published"}, home_of, is_wrong};
  program.add(k8s::namespaces,
              {.watches = {copies}, .name = "publisher", .rights = {{config_maps, {"create", "update"}}}},
              [&](k8s::request& r) { publish(r, data); });
  return program.run();
}
