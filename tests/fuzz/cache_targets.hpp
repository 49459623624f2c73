#pragma once

#include <algorithm>
#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include <tenure/kubernetes/detail/cache/stored_object.hpp>
#include <tenure/kubernetes/detail/client/reply_reader.hpp>

#include "wire_targets.hpp"

// What fills a cache.

namespace fuzz {

/// The cache takes what nlohmann_json takes, and gives the same value back. Only that library skips a byte order mark
/// and stops at a null character, neither of which a server sends.
inline bool cached_object(std::string_view input) {
  kube::stored_object stored;
  const bool is_taken = !kube::decode_object(input, stored, true);
  json tree;
  const bool is_object = !kube::parse_object(input, tree) && kube::member(tree, "metadata").is_object();
  const bool is_lenient = input.starts_with("\xEF\xBB\xBF") || input.find('\0') != std::string_view::npos;
  require(is_taken == is_object || (is_lenient && is_object));
  if (!is_taken) return false;
  require(stored.unpack().dump() == tree.dump() && stored.uid == kube::metadata_text(tree, "uid"));
  for (const auto& [name, value] : tree.items()) require(stored.value()[name].unpack() == value);

  kube::stored_object trimmed;
  require(!kube::decode_object(input, trimmed, false));
  tree["metadata"].erase("managedFields");
  require(trimmed.unpack() == tree);
  return true;
}

/// Writes down the objects that it is given.
struct noting_sink final : kube::reflector_sink {
  reading take(std::string_view text, bool /*is_deleted*/) override {
    kube::stored_object stored;
    if (auto flaw = kube::decode_object(text, stored, true)) return {.flaw = flaw};
    objects.push_back(stored.unpack());
    return {stored.version.to_string()};
  }
  void unreadable(json&& object, const tenure::failure& why) override {
    require(is_printable(why.message));
    objects.push_back(std::move(object));
  }
  void store_went_back() override {}
  void list_began() override {}
  void list_ended(const std::string& /*version*/) override {}
  void failed(const tenure::kubernetes::response& /*reply*/) override {}

  std::vector<json> objects;
};

/// A list or a watch gives the same however the network cuts it, and a list has the items that nlohmann_json finds.
inline bool arriving_reply(std::string_view input) {
  const bool is_watch = input.starts_with(R"({"type")");
  const auto read = [&](std::size_t piece, noting_sink& into) {
    kube::reply_reader reader{{.verb = is_watch ? "watch" : "list", .target = {"v1", "pods"}}, &into};
    bool goes_on = true;
    for (std::size_t at = 0; at < input.size() && goes_on; at += piece) goes_on = reader.add(input.substr(at, piece));
    require(!reader.fault || is_printable(reader.fault->message));
    return goes_on && (is_watch || !reader.envelope().is_null());
  };
  noting_sink whole;
  noting_sink cut;
  const bool is_read = read(std::max<std::size_t>(input.size(), 1), whole);
  require(read(1 + input.size() % 7, cut) == is_read && cut.objects == whole.objects);

  json list;
  const bool names_items_once =
      input.find("items") == input.rfind("items") && input.find("\\u") == std::string_view::npos;
  if (is_watch || !is_read || !names_items_once || kube::parse_object(input, list) || !list["items"].is_array())
    return is_read;
  require(list["items"].size() == whole.objects.size());
  for (std::size_t i = 0; i < whole.objects.size(); ++i) {
    for (const auto& [name, value] : list["items"][i].items()) require(whole.objects[i][name] == value);
  }
  return true;
}

}  // namespace fuzz
