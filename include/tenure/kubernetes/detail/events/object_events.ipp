#pragma once

#include <utility>

#include <tenure/detail/async/deadline.hpp>
#include <tenure/detail/config.hpp>
#include <tenure/kubernetes/detail/events/event_writer.hpp>
#include <tenure/kubernetes/object_events.hpp>

namespace tenure::kubernetes {

TENURE_INLINE object_events::object_events(client api, std::string component, observer on_event)
    : component_{std::move(component)} {
  // The worker shares the writer too, so the copies count themselves apart, and the last one closes it.
  const auto writer = std::make_shared<detail::kube::event_writer>(std::move(api), std::move(on_event),
                                                                   detail::kube::event_aggregator{});
  writer_ = {writer.get(), [writer](detail::kube::event_writer* /*same*/) { writer->close(); }};
}

TENURE_INLINE void object_events::normal(const nlohmann::json& object, std::string_view reason,
                                         std::string_view message) const {
  writer_->record(object, {"Normal", std::string{reason}, std::string{message}, component_});
}

TENURE_INLINE void object_events::warning(const nlohmann::json& object, std::string_view reason,
                                          std::string_view message) const {
  writer_->record(object, {"Warning", std::string{reason}, std::string{message}, component_});
}

TENURE_INLINE bool object_events::flush(duration limit) const { return writer_->flush(detail::deadline_in(limit)); }

}  // namespace tenure::kubernetes
