#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cstddef>
#include <string>

#include <tenure/election/timestamp.hpp>
#include <tenure/kubernetes/detail/api/json.hpp>

// What Events on Leases and on users' objects have in common. Both follow client-go.

namespace tenure::detail::kube {

inline std::string event_time(std::chrono::system_clock::time_point at) {
  return format_timestamp(std::chrono::floor<std::chrono::seconds>(at));
}

/// `<object>.<nanoseconds in hex>`, cut to fit the longest name.
inline std::string event_name(const std::string& object, std::chrono::system_clock::time_point at) {
  constexpr std::size_t longest_name = 253;
  std::array<char, 17> hex{};
  std::to_chars(hex.data(), hex.data() + hex.size() - 1, duration{at.time_since_epoch()}.count(), 16);
  const auto stem = valid_text(object, longest_name - hex.size());
  return stem.substr(0, stem.find_last_not_of(".-") + 1) + '.' + hex.data();
}

/// What one Event says.
struct event_text {
  std::string type;
  std::string reason;
  std::string message;
  std::string component;  ///< Who says it.
};

/// A core Event that happened once. `subject` is an ObjectReference.
inline json event_document(const json& subject, const event_text& text, std::chrono::system_clock::time_point at) {
  json body;
  body["metadata"]["name"] = event_name(text_member(subject, "name"), at);
  body["involvedObject"] = subject;
  body["type"] = text.type;
  body["reason"] = text.reason;
  body["message"] = text.message;
  body["reportingComponent"] = body["source"]["component"] = text.component;
  body["count"] = 1;
  body["firstTimestamp"] = body["lastTimestamp"] = event_time(at);
  return body;
}

}  // namespace tenure::detail::kube
