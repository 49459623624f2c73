#pragma once

#include <memory>
#include <utility>

#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/events/lease_events.hpp>
#include <tenure/kubernetes/events.hpp>

namespace tenure::kubernetes {

TENURE_INLINE event_recorder::event_recorder(const cluster& of, observer next)
    : events_{std::make_shared<detail::kube::lease_events>(client{of})}, next_{std::move(next)} {}

TENURE_INLINE void event_recorder::operator()(const event& happened) const {
  if (happened.kind == event_kind::started_leading) events_->record(happened, "became leader");
  if (happened.kind == event_kind::stopped_leading) events_->record(happened, "stopped leading");
  if (happened.kind == event_kind::ended) events_->flush();
  auto warning = events_->take_warning();
  if (!next_) return;
  if (warning) {
    warning->lease = happened.lease;
    warning->identity = happened.identity;
    next_(*warning);
  }
  next_(happened);
}

}  // namespace tenure::kubernetes
