#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <tenure/kubernetes/detail/api/json.hpp>

namespace tenure::detail::kube {

/// Which version of which object a line of a watch is about. The rest of the line is not read.
class event_head final : json_reader {
 public:
  explicit event_head(std::string_view line) { read(line); }

  /// Whether it says that an object now has this version.
  [[nodiscard]] bool is_write() const noexcept { return is_complete() && (type_ == "ADDED" || type_ == "MODIFIED"); }
  [[nodiscard]] const std::string& uid() const noexcept { return uid_; }
  [[nodiscard]] const std::string& version() const noexcept { return version_; }

  bool start_object(std::size_t /*size*/) override { return descend(); }
  bool start_array(std::size_t /*size*/) override { return descend(); }
  bool end_object() override { return --depth_ > 0; }
  bool end_array() override { return --depth_ > 0; }

  bool key(std::string& name) override {
    if (depth_ == 1) in_object_ = name == "object";
    if (depth_ == 2) in_metadata_ = in_object_ && name == "metadata";
    field_ = nullptr;
    if (depth_ == 1 && name == "type") field_ = &type_;
    if (depth_ == 3 && in_metadata_ && name == "uid") field_ = &uid_;
    if (depth_ == 3 && in_metadata_ && name == "resourceVersion") field_ = &version_;
    return true;
  }

  bool string(std::string& value) override {
    if (field_ != nullptr) *field_ = value;
    return !is_complete();
  }

 private:
  [[nodiscard]] bool is_complete() const noexcept { return !type_.empty() && !uid_.empty() && !version_.empty(); }

  bool descend() noexcept {
    field_ = nullptr;
    if (++depth_ == 2) in_metadata_ = false;
    return depth_ <= max_depth;
  }

  std::string type_;
  std::string uid_;
  std::string version_;
  std::string* field_ = nullptr;  // Where the next string goes.
  std::size_t depth_ = 0;
  bool in_object_ = false;
  bool in_metadata_ = false;
};

}  // namespace tenure::detail::kube
