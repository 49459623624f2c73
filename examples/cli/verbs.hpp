#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <tenure/election/timings.hpp>
#include <tenure/kubernetes/connect_options.hpp>

namespace cli {

/// The command line, parsed. Each verb reads the members that its flags set.
struct request {
  std::string name{};
  std::string lock_file{};
  tenure::kubernetes::connect_options cluster{};
  tenure::timings timings{};
  tenure::duration grace_period{};
  tenure::duration request_limit{};
  bool json = false;

  std::optional<std::string> holder{};
  std::optional<tenure::duration> wait{};
  std::optional<tenure::duration> wall_clock_skew{};

  std::vector<std::string> command{};
  bool quiet = false;

  std::size_t target = 0;
  bool swap = false;
  std::optional<std::string> label{};
  std::optional<std::string> condition{};
  std::optional<tenure::duration> cooldown{};
  std::optional<std::size_t> page_size{};
  std::string state_file{};
  std::string state_lease{};
};

// Each gives the exit code, or throws tenure::settings_error.
int run(const request& asked);
int acquire(const request& asked);
int renew(const request& asked);
int release(const request& asked);
int status(const request& asked);
int watch(const request& asked);
int voters(const request& asked);

}  // namespace cli
