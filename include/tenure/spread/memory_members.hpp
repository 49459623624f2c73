#pragma once

#include <cstdint>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <utility>

#include <tenure/spread/detail/membership.hpp>

namespace tenure {
namespace detail::spreading {

struct memory_group {
  void tell(const member_report& report) const {
    for (const auto& sink : sinks) sink(report);
  }

  std::mutex mutex;
  std::map<std::string, member_seen> records;
  std::list<member_sink> sinks;
  std::uint64_t writes = 0;
};

class memory_link final : public member_link {
 public:
  memory_link(std::shared_ptr<memory_group> joined, member_sink sink) : group_{std::move(joined)} {
    const std::lock_guard lock{group_->mutex};
    for (const auto& [id, seen] : group_->records) sink(seen);
    sink(members_listed{});
    sink_ = group_->sinks.insert(group_->sinks.end(), std::move(sink));
  }

  ~memory_link() override {
    const std::lock_guard lock{group_->mutex};
    group_->sinks.erase(sink_);
    if (group_->records.erase(id_) != 0) group_->tell(member_gone{id_});
  }

  void announce(const member& self) override {
    const std::lock_guard lock{group_->mutex};
    id_ = self.id;
    group_->tell(group_->records[id_] = {self, store_version{++group_->writes}});
  }

  void evict(const std::string& id, const store_version& version) override {
    const std::lock_guard lock{group_->mutex};
    const auto found = group_->records.find(id);
    if (found == group_->records.end() || found->second.version != version) return;
    group_->records.erase(found);
    group_->tell(member_gone{id});
  }

 private:
  std::shared_ptr<memory_group> group_;
  std::list<member_sink>::iterator sink_;
  std::string id_;
};

}  // namespace detail::spreading

/// A spread group within one process, for tests. Copies are the same group, and are thread-safe.
class memory_members {
 public:
  /// A new group, with no member. `name` is only for logs.
  explicit memory_members(std::string name = "memory") : name_{std::move(name)} {}

  /// As it was given.
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// For `spread`. It is not API.
  [[nodiscard]] std::unique_ptr<detail::spreading::member_link> join(detail::spreading::member_sink sink) const {
    return std::make_unique<detail::spreading::memory_link>(group_, std::move(sink));
  }

 private:
  std::string name_;
  std::shared_ptr<detail::spreading::memory_group> group_ = std::make_shared<detail::spreading::memory_group>();
};

}  // namespace tenure
