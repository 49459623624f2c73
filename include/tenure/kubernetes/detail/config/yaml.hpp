#pragma once

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/mark.h>
#include <yaml-cpp/parser.h>

#include <algorithm>
#include <charconv>
#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <sstream>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/detail/api/limits.hpp>

namespace tenure::detail::kube {

/// Turns yaml-cpp's events into JSON, expanding aliases and merge keys. Throws `past_limit`.
class yaml_builder final : public YAML::EventHandler {
 public:
  yaml_builder(json& root, bool is_manifest) : root_{root}, is_manifest_{is_manifest} {}

  void OnDocumentStart(const YAML::Mark& /*at*/) override {}
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& /*at*/, YAML::anchor_t anchor) override { add_scalar(nullptr, 0, anchor); }

  void OnScalar(const YAML::Mark& /*at*/, const std::string& tag, YAML::anchor_t anchor,
                const std::string& text) override {
    add_scalar(tag == "?" ? plain_scalar(text) : json(text), text.size(), anchor);
  }

  void OnAlias(const YAML::Mark& at, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) throw YAML::ParserException{at, "an alias is inside its own anchor"};
    charge(found->second.size);
    add(found->second, YAML::NullAnchor);
  }

  void OnSequenceStart(const YAML::Mark& /*at*/, const std::string& /*tag*/, YAML::anchor_t anchor,
                       YAML::EmitterStyle::value /*style*/) override {
    open(json::value_t::array, anchor);
  }

  void OnMapStart(const YAML::Mark& /*at*/, const std::string& /*tag*/, YAML::anchor_t anchor,
                  YAML::EmitterStyle::value /*style*/) override {
    open(json::value_t::object, anchor);
  }

  void OnSequenceEnd() override { OnMapEnd(); }

  void OnMapEnd() override {
    auto closed = std::move(open_.back());
    open_.pop_back();
    add(std::move(closed.built), closed.anchor);
  }

 private:
  struct extent {
    std::size_t values = 1;
    std::size_t bytes = 0;
    std::size_t depth = 0;
  };
  struct node {
    json value;
    extent size;
  };
  struct collection {
    node built;
    YAML::anchor_t anchor = YAML::NullAnchor;
    std::optional<std::string> key;
  };

  /// Outside a manifest, only spellings that print back unchanged get a type, so that no text is ever altered.
  [[nodiscard]] json plain_scalar(const std::string& text) const {
    if (auto typed = is_manifest_ ? json::parse(lower_case(text), nullptr, false) : json{};
        typed.is_number() || typed.is_boolean())
      return typed;
    if (text == "true" || text == "false") return text == "true";
    std::int64_t number = 0;
    std::from_chars(text.data(), text.data() + text.size(), number);
    return std::to_string(number) == text ? json(number) : json(text);
  }

  /// Counts memory before it is taken.
  void charge(const extent& size) {
    values_ += size.values;
    bytes_ += size.bytes;
    check_shape(open_.size() + size.depth, values_, max_values);
    if (bytes_ > 2 * max_kubeconfig_bytes) {
      throw past_limit{"has aliases that expand past the limit of " + std::to_string(2 * max_kubeconfig_bytes) +
                       " bytes"};
    }
  }

  void open(json::value_t type, YAML::anchor_t anchor) {
    charge({.depth = 1});
    open_.push_back({{json(type), {.depth = 1}}, anchor, std::nullopt});
  }

  void add_scalar(json value, std::size_t bytes, YAML::anchor_t anchor) {
    charge({.bytes = bytes});
    add({std::move(value), {.bytes = bytes}}, anchor);
  }

  void add(node added, YAML::anchor_t anchor) {
    if (anchor != YAML::NullAnchor) {
      charge(added.size);
      anchors_[anchor] = added;
    }
    if (open_.empty()) return root_.swap(added.value);
    auto& [parent, parents_anchor, key] = open_.back();
    parent.size = {parent.size.values + added.size.values, parent.size.bytes + added.size.bytes,
                   std::max(parent.size.depth, added.size.depth + 1)};
    if (parent.value.is_array()) return parent.value.push_back(std::move(added.value));
    if (!key) {
      key = added.value.is_string() ? added.value.get_ref<std::string&>() : to_text(added.value);
    } else if (const auto name = *std::exchange(key, std::nullopt); name == "<<") {
      merge(parent.value, added.value);
    } else {
      parent.value[name] = std::move(added.value);
    }
  }

  /// As in kubectl, a merge overrides the keys above it, and of a list of maps the first wins.
  static void merge(json& into, json& from) {
    if (auto* const list = from.get_ptr<json::array_t*>()) {
      for (; !list->empty(); list->pop_back()) merge(into, list->back());
    } else if (auto* const members = from.get_ptr<json::object_t*>()) {
      for (auto& [name, value] : *members) into[name] = std::move(value);
    }
  }

  json& root_;
  bool is_manifest_;
  std::vector<collection> open_;
  std::map<YAML::anchor_t, node> anchors_;
  std::size_t values_ = 0;
  std::size_t bytes_ = 0;
};

/// Fills `document` from JSON, or from the first document of a YAML text, and `rest`, if given, from the others.
/// On failure gives the reason, which continues a sentence that starts with the text's name, and quotes none of it.
inline std::optional<std::string> parse_yaml(std::string text, json& document, std::vector<json>* rest = nullptr) {
  try {
    if (json_builder{document, max_values}.read(text)) return std::nullopt;
    document = nullptr;

    // yaml-cpp may queue a token for each of these before it reports the first.
    const auto is_punctuation = [](char c) { return std::string_view{"[]{},:?&*!#\"'"}.find(c) != std::string::npos; };
    if (std::cmp_greater(std::count_if(text.begin(), text.end(), is_punctuation), max_kubeconfig_punctuation)) {
      return "is past the limit of " + std::to_string(max_kubeconfig_punctuation) + " YAML punctuation marks";
    }
    if (text.find('\n') == std::string::npos) std::replace(text.begin(), text.end(), '\r', '\n');
    std::istringstream input{text};
    yaml_builder builder{document, rest != nullptr};
    YAML::Parser parser{input};
    parser.HandleNextDocument(builder);
    while (rest != nullptr && parser) {
      yaml_builder next{rest->emplace_back(), true};
      if (!parser.HandleNextDocument(next)) break;
    }
    return std::nullopt;
  } catch (const past_limit& error) {
    return error.what();
  } catch (const YAML::Exception& error) {
    return "is not valid YAML at line " + std::to_string(error.mark.line + 1) + ", column " +
           std::to_string(error.mark.column + 1) + ": " + error.msg.substr(0, error.msg.find(':'));
  }
}

}  // namespace tenure::detail::kube
