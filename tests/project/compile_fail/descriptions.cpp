// Each mistake in a description gets one sentence. Without the macros, this is their sound twin.

#include <string>
#include <vector>

#include <tenure/kubernetes/custom_resource.hpp>

namespace descriptions {

namespace k8s = tenure::kubernetes;

struct pinned {
  int count = 1;
};
TENURE_FIELDS(pinned, (count, k8s::immutable, k8s::minimum(1)));

struct scaled {
  int count = 1;
};
TENURE_FIELDS(scaled, (count, k8s::scale));

template <int Twin>
struct sample {
  int number = 0;
  int other = 0;
  std::string text{};
  nlohmann::json* pointer = nullptr;
  std::vector<pinned> list{};
};

template <class Kind>
nlohmann::json use() {
  return Kind::object("a", Kind::definition().template get<typename Kind::spec_type>());
}

template <class Spec>
nlohmann::json use_spec() {
  return use<k8s::custom_resource<"example.com/v1", "Sample", Spec>>();
}

#ifdef BAD_FIELDS
TENURE_FIELDS(sample<1>, (text, k8s::minimum(0)));
TENURE_FIELDS(sample<2>, (number, k8s::max_size(3)));
TENURE_FIELDS(sample<3>, (number, k8s::pattern("a")));
TENURE_FIELDS(sample<4>, list);
TENURE_FIELDS(sample<5>, (pointer, k8s::minimum(0)));
TENURE_FIELDS(sample<6>, (number, k8s::minimum(1)));
TENURE_FIELDS(sample<7>, (number, k8s::minimum(2), k8s::maximum(1)));
TENURE_FIELDS(sample<8>, (text, k8s::pattern("(?=a)")));
TENURE_FIELDS(sample<9>, (text, k8s::json_name("a.b")));
TENURE_FIELDS(sample<10>, number, (other, k8s::json_name("number")));

struct raw {
  nlohmann::json value{};
  std::vector<int> numbers{};
  bool flag = false;
};
TENURE_FIELDS(raw, (value, k8s::immutable), (numbers, k8s::column), (flag, k8s::scale));

struct tree {
  std::vector<tree> children{};
};
TENURE_FIELDS(tree, children);

nlohmann::json use_all() {
  return {use_spec<sample<1>>(), use_spec<sample<2>>(), use_spec<sample<3>>(), use_spec<sample<5>>(),
          use_spec<sample<6>>(), use_spec<raw>(),       use_spec<tree>()};
}
#elif defined(BAD_KINDS)
struct insistent {
  int count = 0;
};
TENURE_FIELDS(insistent, (count, k8s::required));

struct own_conditions {
  std::vector<std::string> conditions{};
};
TENURE_FIELDS(own_conditions, conditions);

nlohmann::json use_all() {
  return {use<k8s::custom_resource<"example/v1", "A", pinned>>(),
          use<k8s::custom_resource<"example.com/v1", "web-site", pinned>>(),
          use<k8s::custom_resource<"example.com/v1", "B", sample<0>>>(),
          use<k8s::custom_resource<"example.com/v1", "C", pinned, pinned, int>>(),
          use<k8s::custom_resource<"example.com/v1", "D", pinned, pinned, k8s::short_names<"a", "B">>>(),
          use<k8s::custom_resource<"example.com/v1", "E", scaled>>(),
          use<k8s::custom_resource<"example.com/v1", "F", pinned, insistent>>(),
          use<k8s::custom_resource<"example.com/v1", "G", pinned, own_conditions>>()};
}
#else
TENURE_FIELDS(sample<1>, (number, k8s::minimum(0)), (text, k8s::pattern("a"), k8s::column));

nlohmann::json use_all() {
  return {use_spec<sample<1>>(), use<k8s::custom_resource<"example.com/v1", "E", scaled, scaled>>()};
}
#endif

}  // namespace descriptions
