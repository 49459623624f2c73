#pragma once

#include <algorithm>
#include <cstdint>
#include <future>
#include <limits>
#include <memory>
#include <stdexcept>
#include <utility>
#include <variant>

#include <tenure/detail/config.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/etcd/detail/gateway.hpp>
#include <tenure/etcd/detail/stored_key.hpp>
#include <tenure/etcd/listing.hpp>
#include <tenure/steps/detail/listing_builder.hpp>

namespace tenure::detail::etcd {

/// The first key after all that begin with `prefix`. To etcd, a null byte means that there is no end.
inline std::string end_of_prefix(std::string prefix) {
  prefix.erase(prefix.find_last_not_of('\xFF') + 1);
  if (prefix.empty()) return {'\0'};
  prefix.back() = static_cast<char>(static_cast<unsigned char>(prefix.back()) + 1);
  return prefix;
}

/// Reads the keys under a prefix in order, on the caller's thread. Each page begins after the last one's last key, and
/// not at its revision, so a compaction cannot fail the listing.
class key_lister {
 public:
  key_lister(const tenure::etcd::cluster& of, const tenure::etcd::listing_options& which)
      : gateway_{of.gateway_},
        from_{which.prefix.empty() ? std::string{'\0'} : which.prefix},
        end_{end_of_prefix(which.prefix)},
        most_keys_{which.page_size == 0 ? all_keys : std::min(which.page_size, all_keys)},
        limit_{which.request_limit} {}

  steps::listing run() {
    for (std::size_t keys = most_keys_;;) {
      auto page = ask(keys, true);
      const bool too_large = is_too_large(page);
      if (too_large && keys > 1) {
        keys = (keys + 7) / 8;
        continue;
      }
      if (too_large) page = ask(1, false);
      if (page.fault) return found_.failed(*page.fault);
      const auto more = decode_reply<std::variant<bool, failure>>(
          page.document, [&](const json& range) { return take_page(range, too_large); });
      if (const auto* fault = std::get_if<failure>(&more)) return found_.failed(*fault);
      if (!std::get<bool>(more)) return found_.finish();
      keys = std::min(2 * keys, most_keys_);
    }
  }

 private:
  static constexpr std::size_t all_keys = std::numeric_limits<std::int32_t>::max();

  static bool is_too_large(const answer& page) {
    return page.fault && page.fault->code == errc::corrupt &&
           page.fault->message.find(" is past the limit ") != std::string::npos;
  }

  [[nodiscard]] answer ask(std::size_t keys, bool with_values) const {
    const auto body = R"({"key":)" + bytes_text(from_) + R"(,"range_end":)" + bytes_text(end_) + R"(,"limit":")" +
                      std::to_string(keys) + (with_values ? R"("})" : R"(","keys_only":true})");
    const auto reply = std::make_shared<std::promise<answer>>();
    auto pending = reply->get_future();
    const auto keep = [reply](const answer& given) { reply->set_value(given); };
    gateway_->send({body, false, gateway_->carrier().deadline_in(limit_), keep}, false);
    // The lane keeps the deadline, and says more about it. This one is for a lane that is stuck in a resolver.
    if (pending.wait_for(limit_ + std::chrono::milliseconds{500}) == std::future_status::ready) return pending.get();
    return {.fault = failure{errc::timed_out, "etcd did not answer within " + format_rounded(limit_), false}};
  }

  /// Whether another page follows. Throws for JSON of another shape.
  bool take_page(const json& range, bool too_large) {
    if (!range.contains("kvs")) return false;
    for (const json& pair : range.at("kvs")) {
      auto key = bytes_at(pair, "key");
      if (key < from_) throw std::invalid_argument{"the keys do not advance"};
      from_ = key + '\0';
      if (too_large || bytes_at(pair, "value").find(record_text::magic) == std::string::npos) {
        found_.add_other(std::move(key));
      } else {
        std::string other_lines;
        found_.add(key, stored_key{gateway_, key}.decode_pair(pair, other_lines));
      }
    }
    return !range.at("kvs").empty() && range.value("more", false);
  }

  std::shared_ptr<gateway> gateway_;
  std::string from_;
  std::string end_;
  std::size_t most_keys_;
  duration limit_;
  listing_builder found_;
};

}  // namespace tenure::detail::etcd

namespace tenure::etcd {

TENURE_INLINE steps::listing list_keys(const cluster& of, const listing_options& which) {
  detail::validate_period(which.request_limit, "request limit");
  return detail::etcd::key_lister{of, which}.run();
}

}  // namespace tenure::etcd
