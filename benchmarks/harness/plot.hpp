#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <sstream>
#include <string>

#include "report.hpp"

namespace bench {

/// Every handover as a dot on a logarithmic axis, one band for each kind, with a bar at the median.
inline std::string plot(const handover_times& times) {
  struct band {
    const char* name;
    const char* colour;
    const samples& trials;
  };
  const std::initializer_list<band> bands{{"One bare write (the floor)", "#666666", times.floor},
                                          {"Tenure", "#0072b2", times.standard},
                                          {"Tenure, under the manager", "#0072b2", times.managed},
                                          {"Tenure, tolerant timings", "#0072b2", times.tolerant},
                                          {"client-go", "#d55e00", times.scheduler},
                                          {"client-go, tolerant timings", "#d55e00", times.tolerant_scheduler}};
  constexpr int left = 200, decade = 110, top = 44, band_height = 40;
  constexpr int first_power = -3, last_power = 2;
  const auto x_of = [](double time) {
    const double power = std::clamp<double>(std::log10(std::max(time, 1e-9)), first_power - 0.2, last_power);
    return std::lround(left + 30 + (power - first_power) * decade);
  };
  const auto bottom =
      top + band_height * std::ranges::count_if(bands, [](auto& b) { return !b.trials.values().empty(); });

  std::ostringstream svg;
  svg << "<svg xmlns='http://www.w3.org/2000/svg' width='890' height='" << bottom + 32
      << "' font-family='sans-serif' font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n"
      << "<text x='12' y='24' font-weight='bold'>Graceful handover: from SIGTERM until the successor leads</text>\n"
      << "<text x='878' y='24' text-anchor='end'>median</text>\n";
  for (int power = first_power; power <= last_power; ++power) {
    const auto x = x_of(std::pow(10, power));
    svg << "<path d='M" << x << ' ' << top << 'V' << bottom << "' stroke='#dddddd'/><text x='" << x << "' y='"
        << bottom + 18 << "' text-anchor='middle'>" << fixed(std::pow(10, power < 0 ? power + 3 : power))
        << (power < 0 ? " ms" : " s") << "</text>\n";
  }
  int y = top + band_height / 2;
  for (const auto& [name, colour, trials] : bands) {
    if (trials.values().empty()) continue;
    svg << "<text x='12' y='" << y + 4 << "'>" << name << "</text><text x='878' y='" << y + 4 << "' text-anchor='end'>"
        << time_text(trials.median()) << "</text>\n<path stroke='" << colour
        << "' stroke-opacity='0.6' stroke-width='4' stroke-linecap='round' d='";
    int scatter = 0;
    for (const double time : trials.values()) {
      scatter = (scatter + 8) % 21;
      svg << 'M' << x_of(time) << ' ' << y - 10 + scatter << "h0.1";
    }
    svg << "'/>\n<path d='M" << x_of(trials.median()) << ' ' << y - 15 << "v30' stroke='black' stroke-width='2'/>\n";
    y += band_height;
  }
  return svg.str() + "</svg>\n";
}

}  // namespace bench
