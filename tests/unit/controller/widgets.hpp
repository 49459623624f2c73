#pragma once

#include <algorithm>
#include <chrono>
#include <mutex>
#include <string>
#include <utility>
#include <variant>
#include <vector>

#include <tenure/kubernetes/controller_harness.hpp>

#include "support/catch.hpp"

// A custom resource, and a fake API that serves it.

namespace widgets {

using namespace std::chrono_literals;
namespace k8s = tenure::kubernetes;
using k8s::must;
using nlohmann::json;
using support::contains;
using texts = std::vector<std::string>;

inline const k8s::resource widget_kind{"test.example.com/v1", "widgets", "default"};
inline const k8s::resource map_kind{"v1", "configmaps", "default"};

inline json widget(const std::string& name, int size = 1) {
  return {{"apiVersion", widget_kind.api_version},
          {"kind", "Widget"},
          {"metadata", {{"name", name}}},
          {"spec", {{"size", size}}}};
}

inline json config_map(const std::string& name, const json& data = {{"a", "1"}}) {
  return {{"apiVersion", "v1"}, {"kind", "ConfigMap"}, {"metadata", {{"name", name}}}, {"data", data}};
}

inline json labelled(json object, const json& labels) {
  object["metadata"]["labels"] = labels;
  return object;
}

inline texts names_of(const std::vector<json>& objects) {
  texts names;
  names.reserve(objects.size());
  for (const auto& each : objects) names.push_back(k8s::key_of(each).name);
  return names;
}

/// Lines from any thread.
class journal {
 public:
  void add(const std::string& line) {
    const std::lock_guard lock{mutex_};
    lines_.push_back(line);
  }

  texts take() {
    const std::lock_guard lock{mutex_};
    return std::exchange(lines_, {});
  }

  [[nodiscard]] bool has(const std::string& part) const {
    const std::lock_guard lock{mutex_};
    return std::ranges::any_of(lines_, [&](const auto& line) { return line.find(part) != std::string::npos; });
  }

  [[nodiscard]] tenure::observer observer() {
    return [this](const tenure::event& happened) {
      auto line = happened.message;
      for (const auto& [name, value] : happened.fields) {
        if (const auto* text = std::get_if<std::string>(&value))
          line.append(" ").append(name).append("=").append(*text);
      }
      add(line);
    };
  }

 private:
  mutable std::mutex mutex_;
  texts lines_;
};

struct workshop {
  workshop() { server.define(widget_kind, {"Widget"}); }

  void make(const texts& names) const {
    for (const auto& name : names) must(api.create(widget_kind, widget(name)));
  }

  void resize(const std::string& name, int size) const {
    must(api.patch(widget_kind, name, {{"spec", {{"size", size}}}}));
  }

  /// A controller that only writes down its calls.
  k8s::controller recorder(const k8s::controller_options& options = {}) {
    return {cache, widget_kind, options,
            [this](k8s::request& r) { calls.add(r.key.name + (r.deleted() ? " gone" : "")); }};
  }

  tenure::testing::fake_api server;
  k8s::client api = server.client();
  journal log;
  journal calls;
  k8s::cache cache{api, {.on_event = log.observer()}};
};

}  // namespace widgets
