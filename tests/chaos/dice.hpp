#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <random>
#include <string>

#include "history.hpp"

namespace chaos {

/// Random choices that a seed fixes.
class dice {
 public:
  explicit dice(std::uint64_t seed) : random_{seed} {}

  std::size_t below(std::size_t count) { return random_() % count; }
  moment up_to(moment longest) { return longest / 1000 * static_cast<int>(below(1000)); }
  auto one_of(const auto& choices) { return choices.at(below(choices.size())); }
  void shuffle(auto& deck) { std::ranges::shuffle(deck, random_); }

  /// Random letters, which JSON does not escape and compression cannot shrink by much.
  std::string letters(std::size_t count) {
    std::string text(count, 'a');
    for (char& letter : text) letter = static_cast<char>('a' + below(26));
    return text;
  }

  /// The length of a fault. Half end before D; the others end around the time that a rival may take over, or later.
  moment a_while(const tenure::timings& of) {
    return below(2) == 0 ? 500ms + up_to(2s) : of.lease_duration - 1s + up_to(3s);
  }

 private:
  std::mt19937_64 random_;
};

}  // namespace chaos
