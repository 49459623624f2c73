#pragma once

#include <cstddef>
#include <limits>

#include <range/v3/algorithm/min.hpp>
#include <range/v3/range/conversion.hpp>
#include <range/v3/view/concat.hpp>
#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/filter.hpp>
#include <range/v3/view/indices.hpp>
#include <range/v3/view/join.hpp>
#include <range/v3/view/map.hpp>
#include <range/v3/view/transform.hpp>

#include <tenure/detail/config.hpp>
#include <tenure/detail/text/hash.hpp>
#include <tenure/election/detail/jitter.hpp>
#include <tenure/spread/detail/spreader.hpp>

namespace tenure::detail::spreading {

/// Places items with members so that the sum of the squared loads is least, and among such placements, the total
/// price. It is a minimum-cost flow by successive shortest paths: each new item may push a chain of others along.
class placement {
 public:
  using price = std::int64_t;
  using offers = std::map<std::size_t, price>;  ///< The members that can have an item, and at what price.

  explicit placement(std::size_t members) : loads_(members), shifts_(members) {}

  /// `item` has at least one offer. Items are numbered as they are added.
  void add(offers item) {
    const auto routes = routes_for(item);
    items_.push_back(std::move(item));
    owners_.emplace_back();

    const auto reached = [&](std::size_t m) { return routes[m].total != unreached; };
    auto to = ranges::min(ranges::views::indices(routes.size()) | ranges::views::filter(reached), {},
                          [&](std::size_t m) { return std::pair{loads_[m], routes[m].total}; });
    ++loads_[to];
    while (const auto shifted = routes[to].shifted) {
      const auto from = owners_[*shifted];
      lift(*shifted);
      put(*shifted, std::exchange(to, from));
    }
    put(items_.size() - 1, to);
  }

  [[nodiscard]] std::size_t owner(std::size_t item) const { return owners_[item]; }

 private:
  static constexpr price unreached = std::numeric_limits<price>::max();

  /// The cheapest way to give one member one more item.
  struct route {
    price total = unreached;
    std::optional<std::size_t> shifted{};  ///< What it takes from another member; none if it gets the new item.
  };

  /// Bellman-Ford. It ends because the placement so far is the cheapest for its loads, so no cycle gains anything.
  [[nodiscard]] std::vector<route> routes_for(const offers& item) const {
    std::vector<route> routes(loads_.size());
    for (const auto& [m, asked] : item) routes[m].total = asked;
    while (shorten(routes)) {
    }
    return routes;
  }

  /// One round of Bellman-Ford. False if no route got cheaper.
  bool shorten(std::vector<route>& routes) const {
    bool improved = false;
    for (std::size_t from = 0; from < routes.size(); ++from) {
      if (routes[from].total == unreached) continue;
      for (const auto& [to, candidates] : shifts_[from]) {
        if (candidates.empty()) continue;
        const auto& [extra, cheapest] = *candidates.begin();
        if (routes[from].total + extra >= routes[to].total) continue;
        routes[to] = {routes[from].total + extra, cheapest};
        improved = true;
      }
    }
    return improved;
  }

  void put(std::size_t item, std::size_t with) {
    owners_[item] = with;
    const price paid = items_[item].at(with);
    for (const auto& [other, asked] : items_[item]) shifts_[with][other].emplace(asked - paid, item);
  }

  void lift(std::size_t item) {
    const auto with = owners_[item];
    const price paid = items_[item].at(with);
    for (const auto& [other, asked] : items_[item]) shifts_[with][other].erase({asked - paid, item});
  }

  std::vector<offers> items_;
  std::vector<std::size_t> owners_;
  std::vector<std::size_t> loads_;
  /// `shifts_[a][b]`: the items of `a` that `b` could have, by how much more they would cost there.
  std::vector<std::map<std::size_t, std::set<std::pair<price, std::size_t>>>> shifts_;
};

/// A hash breaks ties. No sum of a million of those outweighs one move.
inline placement::price price_of(const std::string& lease, const member& with) {
  constexpr placement::price one_move = placement::price{1} << 48U;
  const auto tie_break = jitter{fnv1a(with.id + '/' + lease)}.next() >> 36U;
  return (with.leads.contains(lease) ? 0 : one_move) + static_cast<placement::price>(tie_break);
}

TENURE_INLINE assignment assign(const member_map& members) {
  namespace views = ranges::views;
  const auto everyone = members | views::values;
  const auto shunned = everyone | views::transform(&member::shuns) | views::join | ranges::to<std::set<std::string>>;
  const auto ids = members | views::keys | ranges::to_vector;

  std::map<std::string, placement::offers> wanted;
  for (const auto& [index, one] : everyone | views::enumerate) {
    for (const std::string& lease : views::concat(one.leads, one.stands_by)) {
      if (one.leads.contains(lease) || !shunned.contains(one.id)) wanted[lease][index] = price_of(lease, one);
    }
  }

  placement placed{members.size()};
  for (auto& offers : wanted | views::values) placed.add(std::move(offers));
  assignment result;
  for (const auto& [index, lease] : wanted | views::keys | views::enumerate) result[lease] = ids[placed.owner(index)];
  return result;
}

}  // namespace tenure::detail::spreading
