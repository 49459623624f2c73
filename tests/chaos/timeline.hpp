#pragma once

#include <algorithm>
#include <array>
#include <chrono>
#include <cstddef>
#include <sstream>
#include <string>
#include <string_view>

#include "checker.hpp"
#include "convergence.hpp"
#include "history.hpp"

namespace chaos {

/// Draws a history as SVG: a panel for each minute, and in it a lane for each process. No text needs escaping, since
/// all of it is the run's own.
class timeline {
 public:
  [[nodiscard]] static std::string draw(const history& run, const verdict& judged, const std::string& title,
                                        const operator_history& operated = {}) {
    timeline picture;
    const moment length = std::max(run.length, operated.length);
    const auto panels = length / panel_span + 1;
    const auto height = top_of(panels * panel_span);
    picture.svg_ << R"(<svg xmlns="http://www.w3.org/2000/svg" font-family="sans-serif" font-size="11" viewBox="0 0 )"
                 << width << ' ' << height << "\">\n";
    picture.box(0, 0, width, height, "#fff");
    picture.text(left, 22, title, R"(font-size="15" font-weight="bold")");
    picture.legend();
    for (moment from{}; from <= length; from += panel_span) picture.grid(from);
    for (const auto& one : run.faults) picture.draw_fault(one);
    for (const auto& one : run.terms) picture.draw_term(one);
    for (const auto& one : operated.faults) picture.draw_fault(one);
    for (const auto& one : operated.edits) picture.draw_edit(one);
    for (const auto& one : judged.violations) {
      picture.box(x_of(one.at) - 1, top_of(one.at), 2, lanes_height, alarm, one.text);
    }
    return picture.svg_.str() + "</svg>\n";
  }

 private:
  static constexpr moment panel_span = 60s;
  static constexpr double left = 76;
  static constexpr double per_second = 18;
  static constexpr double width = left + 60 * per_second + 24;
  static constexpr double lane_height = 28;
  static constexpr double lanes_height = lane_height * lane_names.size();
  static constexpr std::string_view leading = "#0b6bb3";
  static constexpr std::string_view lingering = "#a9cdea";
  static constexpr std::string_view alarm = "#e00000";
  static constexpr std::array<std::string_view, fault_names.size()> fault_colours{
      "#1a9850", "#222222", "#c9b3e6", "#fbbf8a", "#f5e27a", "#f4a6c0", "#cccccc", "#a6dba0", "#9edae5", "#c49c94"};

  static double pixels(moment span) { return std::chrono::duration<double>{span}.count() * per_second; }
  static double x_of(moment at) { return left + pixels(at % panel_span); }
  static double top_of(moment at) {
    const auto panel = at / panel_span;
    return 62 + static_cast<double>(panel) * (lanes_height + 32);
  }
  static double y_of(moment at, lane who) { return top_of(at) + static_cast<double>(who) * lane_height; }

  void box(double x, double y, double across, double down, std::string_view colour, const std::string& tip = {}) {
    svg_ << "<rect x=\"" << x << "\" y=\"" << y << "\" width=\"" << across << "\" height=\"" << down << "\" fill=\""
         << colour << (tip.empty() ? "\"/>\n" : "\"><title>" + tip + "</title></rect>\n");
  }

  void text(double x, double y, std::string_view words, std::string_view style = {}) {
    svg_ << "<text x=\"" << x << "\" y=\"" << y << "\" " << style << '>' << words << "</text>\n";
  }

  struct bar {
    double inset;
    double height;
    std::string_view colour;
    std::string label{};  ///< Left out where it does not fit.
    std::string_view label_style = R"(font-size="9")";
  };

  /// A bar goes on in the next panel.
  void draw_bar(lane who, moment from, moment to, const bar& look) {
    const auto tip = look.label + ' ' + text_of(from) + " to " + text_of(to);
    do {
      const moment end = std::min(to, from - from % panel_span + panel_span);
      const double across = std::max(pixels(end - from), 1.0);
      const double y = y_of(from, who) + look.inset;
      box(x_of(from), y, across, look.height, look.colour, tip);
      const bool fits = across > 5.6 * static_cast<double>(look.label.size()) + 4;
      if (fits && !look.label.empty()) text(x_of(from) + 3, y + 9.5, look.label, look.label_style);
      from = end;
    } while (from < to);
  }

  void legend() {
    double x = left;
    const auto entry = [&](std::string_view colour, std::string_view name) {
      box(x, 36, 12, 12, colour);
      text(x + 16, 46, name);
      x += 32 + 6.2 * static_cast<double>(name.size());
    };
    entry(leading, "leads (token)");
    entry(lingering, "work not yet ended");
    for (std::size_t kind = 0; kind < fault_names.size(); ++kind) entry(fault_colours.at(kind), fault_names.at(kind));
    entry(alarm, "violation");
  }

  void grid(moment from) {
    for (lane who = 0; who < lane_names.size(); ++who) {
      if (who % 2 == 0) box(left, y_of(from, who), pixels(panel_span), lane_height, "#f5f5f5");
      text(left - 8, y_of(from, who) + 18, lane_names.at(who), R"(text-anchor="end")");
    }
    for (moment at = from; at < from + panel_span; at += 5s) {
      box(x_of(at), top_of(at), 0.5, lanes_height + 3, "#bbb");
      text(x_of(at), top_of(at) + lanes_height + 14, text_of(at), R"(text-anchor="middle" fill="#555")");
    }
  }

  void draw_fault(const fault& one) {
    const auto colour = fault_colours.at(static_cast<std::size_t>(one.kind));
    if (one.kind == fault_kind::stop || one.kind == fault_kind::kill) {
      return box(x_of(one.from) - 1.5, y_of(one.from, one.whom) + 1, 3, 13, colour, name_of(one.kind));
    }
    draw_bar(one.whom, one.from, one.to, {1, 13, colour, one.detail.empty() ? name_of(one.kind) : one.detail});
  }

  void draw_term(const term& one) {
    if (pixels(one.end - one.valid_until) >= 1) draw_bar(one.who, one.valid_until, one.end, {14, 13, lingering});
    draw_bar(one.who, one.start, one.valid_until,
             {14, 13, leading, one.token ? one.token->to_string() : "", R"(font-size="9" fill="#fff")"});
  }

  void draw_edit(const edit& one) {
    draw_bar(edits_lane, one.made, one.until, {14, 13, lingering, std::to_string(one.size) + " bytes"});
  }

  std::ostringstream svg_;
};

}  // namespace chaos
