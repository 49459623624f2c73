#pragma once

#include <cstdint>
#include <list>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include <tenure/detail/http/base64.hpp>
#include <tenure/detail/http/credential_source.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/detail/config/yaml.hpp>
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

/// Whether what should name a file is a kubeconfig itself, as YAML, JSON or base64. A CI system's secret often is.
inline bool is_kubeconfig_text(const std::string& given) {
  return given.find("\nusers:") != std::string::npos || given.find("\"users\"") != std::string::npos ||
         given.starts_with("apiVersion:") || given.starts_with("YXBpVmVyc2lvbj");
}

/// The text of one file.
struct kubeconfig_file {
  std::string path;  ///< Absolute.
  std::string shown_name;
  std::string text;
};

/// Throws `settings_error`.
inline std::vector<kubeconfig_file> read_kubeconfig_files(const std::vector<std::string>& paths) {
  std::vector<kubeconfig_file> files;
  files.reserve(paths.size());
  for (const auto& path : paths) {
    const std::string name =
        is_kubeconfig_text(path) ? "(given as text, where a file's name belongs)" : in_quotes(path);
    files.push_back({absolute_path(path), name, read_setting_file(path, max_kubeconfig_bytes, "kubeconfig " + name)});
  }
  return files;
}

/// Changes when any of the texts does.
inline std::uint64_t fingerprint_of(const std::vector<kubeconfig_file>& files) noexcept {
  std::uint64_t all = 0;
  for (const auto& file : files) all = all * 31 + fnv1a(file.text);
  return all;
}

/// Some kubeconfig files, merged as kubectl merges them: the first to define a name gives its whole entry.
/// Every member throws `settings_error`.
class kubeconfig {
 public:
  explicit kubeconfig(const std::vector<kubeconfig_file>& files) {
    for (const auto& [path, shown_name, text] : files) {
      const auto place = "kubeconfig " + shown_name;
      json& document = documents_.emplace_back();
      if (const auto reason = parse_yaml(text, document)) throw settings_error{place + ' ' + *reason};
      check(files_.emplace_back(document, place, path.substr(0, path.rfind('/') + 1)));
      place_ += (place_.empty() ? "kubeconfig " : ", ") + shown_name;
    }
  }

  /// The files, for the text of an error.
  [[nodiscard]] const std::string& place() const noexcept { return place_; }

  /// Empty if no file sets it.
  [[nodiscard]] std::string current_context() const {
    for (const auto& file : files_) {
      if (auto name = file.text("current-context"); !name.empty()) return name;
    }
    return {};
  }

  /// The context called `name`, or the current one if that is empty.
  [[nodiscard]] config_entry context(std::string name) const {
    if (name.empty()) name = current_context();
    if (name.empty()) {
      throw settings_error{place_ + " has no current-context; set it, or name a context" + choices("context")};
    }
    return find("context", name);
  }

  [[nodiscard]] bool has_context(const std::string& name) const { return look_up("context", name).has_value(); }

  /// `kind` is `cluster`, `user` or `context`.
  [[nodiscard]] config_entry find(const std::string& kind, const std::string& name) const {
    if (auto entry = look_up(kind, name)) return *entry;
    throw settings_error{place_ + " has no " + kind + ' ' + in_quotes(name) + choices(kind) +
                         "; define it, or name another"};
  }

 private:
  [[nodiscard]] std::optional<config_entry> look_up(const std::string& kind, const std::string& name) const {
    for (const auto& file : files_) {
      for (const auto& entry : file.maps(kind + 's')) {
        if (entry.text("name") == name) return entry.map(kind, file.place(kind + ' ' + in_quotes(name)));
      }
    }
    return std::nullopt;
  }

  static void check(const config_entry& file) {
    if (const auto kind = file.text("kind"); !kind.empty() && kind != "Config") file.refuse("kind", "must be Config");
    if (const auto version = file.text("apiVersion"); !version.empty() && version != "v1") {
      file.refuse("apiVersion", "must be v1");
    }
    for (const char* list : {"clusters", "users", "contexts"}) {
      std::set<std::string> names;
      for (const auto& entry : file.maps(list)) {
        const auto name = entry.text("name");
        if (!names.insert(name).second) file.refuse(list, "has two entries named " + in_quotes(name));
      }
    }
  }

  [[nodiscard]] std::string choices(const std::string& kind) const {
    std::string names;
    for (const auto& file : files_) {
      for (const auto& entry : file.maps(kind + 's')) {
        if (names.size() > 300) return " (it has " + names + " and more)";
        names += (names.empty() ? "" : ", ") + in_quotes(entry.text("name"));
      }
    }
    return " (it has " + (names.empty() ? "none" : names) + ')';
  }

  std::list<json> documents_;
  std::vector<config_entry> files_;
  std::string place_;
};

}  // namespace tenure::detail::kube
