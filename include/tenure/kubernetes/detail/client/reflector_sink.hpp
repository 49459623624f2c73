#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <tenure/kubernetes/detail/api/json.hpp>
#include <tenure/kubernetes/resource.hpp>

namespace tenure::detail::kube {

/// What a `reflector` reports, on the thread of its loop. Whatever a member throws leaves that loop.
class reflector_sink {
 public:
  /// What the sink has made of an object's text.
  struct reading {
    std::string version{};
    std::optional<std::string> flaw{};  ///< Why it did not take it, as `parse_object` would say.
  };

  static constexpr std::string_view no_metadata = "has no metadata";

  reflector_sink() = default;
  reflector_sink(const reflector_sink&) = delete;
  reflector_sink& operator=(const reflector_sink&) = delete;
  virtual ~reflector_sink() = default;

  /// The store's versions have gone back, as after a restore from a backup, and a list follows. What was deleted may
  /// be back, and a version that was reported before may now stand for other content.
  virtual void store_went_back() = 0;

  /// Voids whatever was `listed` since the last `list_ended`.
  virtual void list_began() = 0;
  virtual reading listed(std::string_view object) = 0;

  /// Every object that was neither `listed` nor `unreadable` since `list_began` is gone.
  virtual void list_ended(const std::string& version) = 0;

  /// An object has been added or modified, or else deleted. One that was only ever `unreadable` may be too.
  virtual reading changed(std::string_view object, bool is_deleted) = 0;

  /// There is no further change up to `version`.
  virtual void bookmark(const std::string& version) = 0;

  /// In a list or between lists: the object exists, but only some of its `metadata` can be had.
  virtual void unreadable(json&& object, const failure& why) = 0;

  /// The server has shown just now that nothing is being missed.
  virtual void current() = 0;

  /// A request failed, and will be tried again.
  virtual void failed(const kubernetes::response& reply) = 0;
};

}  // namespace tenure::detail::kube
