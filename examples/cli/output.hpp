#pragma once

#include <iostream>
#include <stdexcept>
#include <string>

#include <nlohmann/json.hpp>

namespace cli {

/// Prints one flushed line. Throws if it is lost, so that a script never takes missing output for success.
inline void print(const std::string& line) {
  if (!(std::cout << line << '\n' << std::flush)) throw std::runtime_error{"cannot write to standard output"};
}

/// On one line, and in ASCII, so that no name in it can steer a terminal.
inline void print_json(const nlohmann::json& object) {
  print(object.dump(-1, ' ', true, nlohmann::json::error_handler_t::replace));
}

}  // namespace cli
