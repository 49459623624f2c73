#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include <tenure/lock/any_lock.hpp>
#include <tenure/lock/concept.hpp>
#include <tenure/resume/release_term.hpp>

namespace cli::wrapper {

/// Passes the elector's requests on to a lock, and records what the elector does not tell: the record that it
/// last saw, and the write that began its term. Copies share that, and any thread may ask for it.
class recording_lock {
 public:
  explicit recording_lock(tenure::any_lock inner) : inner_{std::move(inner)} {}

  [[nodiscard]] std::string name() const { return inner_.name(); }
  [[nodiscard]] bool keeps_annotations() const { return inner_.keeps_annotations(); }
  [[nodiscard]] bool can_watch() const { return inner_.can_watch(); }

  void read(tenure::duration limit, const tenure::read_reply& reply) { inner_.read(limit, recording_reads(reply)); }

  void create(const tenure::record& value, tenure::duration limit, const tenure::write_reply& reply) {
    inner_.create(value, limit, recording_write(value, reply));
  }

  void replace(const tenure::store_version& expected, const tenure::record& value, tenure::duration limit,
               const tenure::write_reply& reply) {
    inner_.replace(expected, value, limit, recording_write(value, reply));
  }

  [[nodiscard]] std::shared_ptr<void> watch(const tenure::watch_sink& sink) {
    return inner_.watch(recording_reads(sink));
  }

  [[nodiscard]] std::optional<tenure::record> last_seen() const {
    const std::lock_guard lock{facts_->mutex};
    return facts_->last_seen;
  }

  /// The latest attempt to begin a term has not failed, and its term has not been asked for yet.
  [[nodiscard]] bool is_bidding() const {
    const std::lock_guard lock{facts_->mutex};
    return facts_->bidding;
  }

  /// What `tenure::release_term` needs. Ask once for each term, in order.
  [[nodiscard]] tenure::ended_term term_with(const tenure::fencing_token& token) const {
    const std::lock_guard lock{facts_->mutex};
    const tenure::ended_term found = facts_->writes.at(token);
    facts_->writes.erase(facts_->writes.begin(), facts_->writes.upper_bound(token));
    facts_->known_nonce = found.nonce;
    facts_->bidding = false;
    return found;
  }

 private:
  struct facts {
    std::mutex mutex;  // Guards all of it.
    std::optional<tenure::record> last_seen;
    std::map<tenure::store_version, tenure::ended_term> writes;  // Acknowledged, and perhaps the start of a term.
    std::optional<std::uint64_t> known_nonce;                    // Later writes with it are renewals.
    bool bidding = false;
  };

  template <class Reply>
  [[nodiscard]] Reply recording_reads(const Reply& next) const {
    return Reply{[kept = facts_, next](tenure::read_result result) {
      if (const auto* seen = std::get_if<tenure::snapshot>(&result)) {
        const std::lock_guard lock{kept->mutex};
        kept->last_seen = seen->value;
      }
      next(std::move(result));
    }};
  }

  [[nodiscard]] tenure::write_reply recording_write(const tenure::record& value,
                                                    const tenure::write_reply& next) const {
    if (value.annotations.handover.starts_with("v1 offered ")) return next;  // That is in another's term.
    const std::lock_guard lock{facts_->mutex};
    if (!value.mark || !value.renew_time || value.mark->nonce == facts_->known_nonce) return next;
    const tenure::ended_term term{value.mark->nonce, *value.renew_time};
    facts_->bidding = true;
    return tenure::write_reply{[kept = facts_, term, next](tenure::write_result result) {
      {
        const std::lock_guard answered{kept->mutex};
        const auto* applied = std::get_if<tenure::written>(&result);
        if (applied == nullptr) kept->bidding = false;
        if (applied != nullptr) kept->writes.emplace(applied->version, term);
      }
      next(std::move(result));
    }};
  }

  tenure::any_lock inner_;
  std::shared_ptr<facts> facts_ = std::make_shared<facts>();
};

}  // namespace cli::wrapper
