#pragma once

#include <tenure/detail/config.hpp>
#include <tenure/detail/http/json.hpp>

namespace tenure::detail {

TENURE_INLINE bool json_reader::read(std::string_view text) { return json::sax_parse(text, this); }

}  // namespace tenure::detail
