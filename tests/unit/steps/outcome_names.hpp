#pragma once

#include <tenure/steps/result.hpp>

#include "support/catch.hpp"

CATCH_REGISTER_ENUM(tenure::steps::outcome, tenure::steps::outcome::ok, tenure::steps::outcome::held_by_other,
                    tenure::steps::outcome::released, tenure::steps::outcome::absent, tenure::steps::outcome::conflict,
                    tenure::steps::outcome::unreadable, tenure::steps::outcome::unknown)
