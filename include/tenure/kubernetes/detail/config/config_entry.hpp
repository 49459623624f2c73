#pragma once

#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/base64.hpp>
#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// A view of one map in a kubeconfig. A key that is absent reads as empty. One of the wrong type throws
/// `settings_error`, which names the file, the entry and the key, and never shows the value.
class config_entry {
 public:
  /// `directory` ends with a slash.
  config_entry(const json& map, std::string place, std::string directory)
      : map_{&map}, place_{std::move(place)}, directory_{std::move(directory)} {
    if (!map.is_object() && !map.is_null()) throw settings_error{place_ + " must be a map of keys and values"};
  }

  [[nodiscard]] const std::string& place() const noexcept { return place_; }
  [[nodiscard]] std::string place(const std::string& key) const { return place_ + ": " + key; }
  [[nodiscard]] const json& raw(const std::string& key) const { return member(*map_, key); }
  [[nodiscard]] bool has(const std::string& key) const { return !raw(key).is_null(); }

  [[noreturn]] void refuse(const std::string& key, const std::string& reason) const {
    throw settings_error{place(key) + ' ' + reason};
  }

  [[nodiscard]] std::string text(const std::string& key) const { return as_text(raw(key), key); }

  [[nodiscard]] std::vector<std::string> texts(const std::string& key) const {
    std::vector<std::string> all;
    for (const json& each : list(key)) all.push_back(as_text(each, key));
    return all;
  }

  /// Takes the spellings of YAML 1.1, as kubectl does.
  [[nodiscard]] bool flag(const std::string& key) const {
    const auto word = lower_case(text(key));
    if (word == "true" || word == "yes" || word == "y" || word == "on") return true;
    if (word.empty() || word == "false" || word == "no" || word == "n" || word == "off") return false;
    refuse(key, "must be true or false");
  }

  /// A file's name, relative to the kubeconfig that holds it.
  [[nodiscard]] std::string path(const std::string& key) const {
    const auto name = text(key);
    return name.empty() || name.starts_with('/') ? name : directory_ + name;
  }

  [[nodiscard]] config_entry map(const std::string& key) const { return {raw(key), place(key), directory_}; }

  [[nodiscard]] config_entry map(const std::string& key, std::string called) const {
    return {raw(key), std::move(called), directory_};
  }

  [[nodiscard]] std::vector<config_entry> maps(const std::string& key) const {
    std::vector<config_entry> all;
    for (const json& each : list(key)) all.emplace_back(each, place("an entry of " + key), directory_);
    return all;
  }

  [[nodiscard]] std::vector<std::string> keys() const {
    std::vector<std::string> all;
    for (auto each = map_->begin(); each != map_->end(); ++each) all.push_back(each.key());
    return all;
  }

  /// Loads PEM from the file that `key` names, or from `<key>-data`.
  void load_pem(const std::string& key, credential_source& into) const {
    const auto data = text(key + "-data");
    if (!data.empty() && !text(key).empty()) refuse(key, "and " + key + "-data are both set; keep one");
    if (data.empty()) return load_file(key, into);
    const auto bytes = from_base64(data);
    if (!bytes) refuse(key + "-data", "is not base64; give what `base64 -w0` prints for the PEM file");
    into.subject = place(key + "-data");
    into.assign(*bytes);
  }

  void load_file(const std::string& key, credential_source& into) const {
    into.file = path(key);
    if (into.file.empty()) return;
    into.subject = place(key) + shown_file_name(text(key), into.file);
    into.reload();
  }

 private:
  [[nodiscard]] const json& list(const std::string& key) const {
    if (has(key) && !raw(key).is_array()) refuse(key, "must be a list");
    return raw(key);
  }

  [[nodiscard]] std::string as_text(const json& value, const std::string& key) const {
    if (value.is_structured()) refuse(key, "must be text");
    if (!value.is_string()) return value.is_null() ? "" : to_text(value);
    const auto& found = value.get_ref<const std::string&>();
    if (found.find('\0') != std::string::npos) refuse(key, "holds a NUL character");
    return found;
  }

  const json* map_;
  std::string place_;
  std::string directory_;
};

}  // namespace tenure::detail::kube
