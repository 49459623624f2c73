// Runs the seeded schedules with the real etcd lock between the electors and a model of an etcd cluster.

#include <cstdio>
#include <memory>
#include <optional>

#include "../command_line.hpp"
#include "store.hpp"

namespace {

using namespace simulation;

constexpr const char* usage = R"(usage: simulate_etcd seeds COUNT [FIRST]  run COUNT seeded schedules
       simulate_etcd trace SEED           print one schedule, with its requests and replies
)";

std::unique_ptr<remote_store> make_store(const simulation::stage& on) {
  return std::make_unique<simulation::etcd::store>(on);
}

}  // namespace

int main(int argc, char** argv) {
  if (const auto numbers = argc < 3 ? std::nullopt : numbers_in({argv + 2, argv + argc})) {
    if (const auto code = seeded_runs{"simulate_etcd", make_store}.obey(argv[1], *numbers)) return *code;
  }
  std::fputs(usage, stderr);
  return exit_codes::usage;
}
