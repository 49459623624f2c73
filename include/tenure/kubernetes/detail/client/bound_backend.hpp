#pragma once

#include <algorithm>
#include <chrono>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/term/access.hpp>
#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/detail/client/backend.hpp>
#include <tenure/kubernetes/detail/client/requests.hpp>
#include <tenure/kubernetes/detail/client/write_in_flight.hpp>
#include <tenure/kubernetes/detail/fence/term_fence.hpp>
#include <tenure/term.hpp>
#include <tenure/text.hpp>

namespace tenure::detail::kube {

/// Passes requests on to another backend, and writes only while a term is valid. Runs on its callers' threads.
/// Watches are not bound to a term, and do not come through here.
class bound_backend final : public backend {
 public:
  bound_backend(std::shared_ptr<backend> next, const term& during) : next_{std::move(next)}, term_{during} {}

  [[nodiscard]] kubernetes::response send(const api_request& asked) override {
    // Work that waited for an answer after a loss would overrun, and end the process.
    if (term_.lost()) return term_over(asked);
    const either_stop stop{asked.stop, term_.lost_token()};
    api_request request = asked;
    request.stop = stop.token();
    if (!request.is_write()) return read(request);
    const auto& writes = access::state(term_)->writes();
    const auto fenced_server = writes.fenced_server();
    if (fenced_server.empty()) return write(request);
    if (const auto fence = std::static_pointer_cast<term_fence>(writes.fence_for(server())))
      return write_through(*fence, request);
    return {.error = request.failed(errc::rejected, "the term has a fence for " + printable(fenced_server) +
                                                        ", but none for " + printable(server()) +
                                                        "; pass a fence there too, or use an unbound client")};
  }

  [[nodiscard]] std::string server() const override { return next_->server(); }

  /// After a term that ended in good order, reads go on as on any client.
  [[nodiscard]] const term* term_of_call() const noexcept override {
    return term_.valid() || term_.lost() ? &term_ : next_->term_of_call();
  }

  [[nodiscard]] kubernetes::response give_up(const api_request& request, kubernetes::response reply) const override {
    return term_.lost() ? term_over(request) : std::move(reply);
  }

  /// A term is invalid a moment before it is lost, and a pause that begins meanwhile has no *finish* to end it.
  bool pause(duration span, std::stop_token stop) override {
    const either_stop stop_or_loss{stop, term_.lost_token()};
    return next_->pause(span, stop_or_loss.token());
  }

 private:
  using steady = std::chrono::steady_clock;
  using milliseconds = std::chrono::milliseconds;

  kubernetes::response read(const api_request& request) {
    auto reply = next_->send(request);
    if (!reply && reply.status == 0 && term_.lost()) return term_over(request);
    return reply;
  }

  /// While the term is valid, a refusal means that the ledger was wiped, or that the server's cache of it lags.
  kubernetes::response write_through(term_fence& fence, api_request& request) {
    // Until the barrier has been passed, nothing shows that the server would check the write.
    if (!fence.has_passed()) {
      const auto obstacle = pass(fence, request);
      if (!term_.valid()) return term_over(request);
      if (obstacle) return {.error = request.failed(obstacle->code, "the fence was not passed: " + obstacle->message)};
    }
    request.headers = fence.headers();
    request.is_guarded = true;
    retry_pauses pauses{*this, request.stop, request.deadline};
    for (duration wait = milliseconds{1};; wait = std::min<duration>(2 * wait, std::chrono::seconds{1})) {
      auto uncovered = probe_cover(fence, request);
      auto reply = uncovered ? std::move(*uncovered) : write(request);
      if (!fence.has_refused(reply)) return reply;
      const auto obstacle = pass(fence, request);
      if (!term_.valid()) {
        reply.refusal = kubernetes::refusal::fenced;
        return reply;
      }
      if (obstacle) reply.error->message += "; " + obstacle->message;
      if (obstacle || reply.error->may_have_committed) return reply;
      if (!pauses.pause(wait)) return reply;  // The write may go to another server than the one that admitted the term.
    }
  }

  /// Before the first write of each kind, sends it as a dry run of no term, which a policy that covers it refuses.
  /// Nothing if it does. Any other refusal is what the write itself would get.
  std::optional<kubernetes::response> probe_cover(term_fence& fence, const api_request& request) {
    const auto& kind = request.target;
    // A review stores nothing, and no policy sees it.
    const bool is_review =
        kind.api_version.starts_with("authentication.k8s.io/") || kind.api_version.starts_with("authorization.k8s.io/");
    // These have no dry run, and do nothing for a client that cannot upgrade its connection.
    const bool is_stream =
        kind.subresource == "exec" || kind.subresource == "attach" || kind.subresource == "portforward";
    if (is_review || is_stream || request.query.contains("dryRun") || fence.covers(kind)) return std::nullopt;
    const auto refusal = [&](const std::string& why) {
      return kubernetes::response{.error = request.failed(errc::rejected, "it was not sent, since " + why)};
    };
    if (kind.subresource == "proxy") return refusal("a proxy has no dry run to show that the fence checks it");
    api_request probe = request;
    probe.headers = fence.probe_headers();
    probe.query["dryRun"] = "All";
    // A deletion and an eviction take their options from the body.
    if (request.verb.starts_with("delete") || kind.subresource == "eviction") {
      auto body = json::parse(request.body);
      (request.verb == "create" ? body["deleteOptions"] : body)["dryRun"] = json::array({"All"});
      // For a Pod that is terminating, the server asks its policies only if that would go faster.
      if (request.verb.starts_with("delete")) body["gracePeriodSeconds"] = 0;
      probe.body = body.dump();
    }
    auto reply = write(probe);
    if (fence.learn_cover(kind, reply)) return std::nullopt;
    if (reply.error) reply.error->may_have_committed = false;
    if (reply.error || (request.verb == "deletecollection" && member(reply.body, "items").empty())) return reply;
    return refusal(
        "the fence does not check this write: name the resource by its plural in \"tenure fence "
        "--resources\", or use an unbound client; no fence can check admission policies or their bindings");
  }

  std::optional<failure> pass(term_fence& fence, const api_request& request) const {
    if (!term_.finishing()) {
      const either_stop stop_or_finish{request.stop, term_.finish_token()};
      auto obstacle = fence.pass(term_, stop_or_finish.token(), request.deadline);
      if (!obstacle || !term_.finishing()) return obstacle;
    }
    return fence.pass(term_, request.stop, std::min(request.deadline, deadline_in(longest_wait(&term_))));
  }

  /// The server's timeout is part of the request. So if the wait for a connection leaves the term less time than that,
  /// the request is made anew.
  kubernetes::response write(api_request& request) {
    const auto call_deadline = request.deadline;
    while (true) {
      const duration room = room_for_write(term_);
      if (!term_.valid()) return term_over(request);
      const auto fitting = std::chrono::floor<milliseconds>(room - room / 8);
      if (fitting == milliseconds::zero() && term_.finishing()) return grace_is_over(request);
      const auto wanted = std::chrono::ceil<milliseconds>(call_deadline - steady::now());
      const auto timeout = std::clamp(std::min(wanted, fitting), milliseconds{1}, longest_timeout);
      const auto write = std::make_shared<write_in_flight>(term_, timeout, request.is_guarded);
      if (!*write) return term_over(request);

      const auto began = steady::now();
      const auto deadline = std::min(call_deadline, deadline_in(room));
      request.query["timeout"] = std::to_string(timeout.count()) + "ms";
      request.deadline = deadline;
      request.in_flight = write;
      auto reply = next_->send(request);
      request.in_flight = nullptr;
      request.deadline = call_deadline;

      if (reply.error && timeout < wanted && steady::now() >= began + timeout) explain_timeout(*reply.error, timeout);
      if (reply.status != 0 || !reply.error || reply.error->may_have_committed) return reply;
      if (!term_.valid()) return term_over(request);
      const auto now = steady::now();
      const bool was_too_late = write->was_withheld() || now >= deadline;
      if (!was_too_late || now >= call_deadline || request.stop.stop_requested()) return reply;
    }
  }

  /// For a write that used up a timeout which its term had shortened.
  static void explain_timeout(failure& fault, duration timeout) {
    if (!fault.may_have_committed) return;
    fault.message += "; the server had only " + format_rounded(timeout) +
                     ", since a write must end within its term and the grace period. An admission webhook that is down "
                     "takes all of its timeoutSeconds, 10 by default, even if it fails open: mend it, lower that to 5, "
                     "or lengthen the renew deadline";
  }

  [[nodiscard]] kubernetes::response term_over(const api_request& request) const {
    return {.error = request.failed(errc::rejected, "the term " + term_.token().to_string() + " of " +
                                                        in_quotes(term_.lease()) + " is over"),
            .refusal = kubernetes::refusal::term_over};
  }

  static constexpr milliseconds longest_timeout = std::chrono::minutes{1};  // The API server's own default.

  std::shared_ptr<backend> next_;
  term term_;
};

}  // namespace tenure::detail::kube
