#pragma once

#include <algorithm>
#include <string>
#include <utility>

#include <tenure/policy/clock.hpp>
#include <tenure/steps/detail/ownership.hpp>
#include <tenure/steps/listing.hpp>

namespace tenure::detail {

/// Collects a listing, whatever the store. Make it before the first read.
class listing_builder {
 public:
  void add(std::string name, const read_result& read) {
    found_.leases.push_back({std::move(name), onlookers_view(read)});
  }
  void add_other(std::string name) { found_.others.push_back(std::move(name)); }

  void start_again() { found_ = {.began = found_.began}; }

  steps::listing failed(failure why) const { return {.began = found_.began, .error = std::move(why)}; }

  steps::listing finish() {
    std::ranges::sort(found_.leases, {}, &steps::listed_lease::name);
    std::ranges::sort(found_.others);
    return std::move(found_);
  }

 private:
  steps::listing found_{.began = system_time()};
};

}  // namespace tenure::detail
