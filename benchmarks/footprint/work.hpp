#pragma once

#include <tenure/term.hpp>

void work(const tenure::term& term);
