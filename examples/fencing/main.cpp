// No lease can recall a write that is already under way. A store that checks the fencing token can refuse it.
//
// Two replicas compete for a lock file, and the leader sends writes to a store. This process plays the store and the
// network: it holds one of alice's writes back, freezes her, and delivers the write after bob has taken over.

#include <chrono>
#include <cstdlib>
#include <exception>
#include <filesystem>
#include <iostream>
#include <string>

#include <tenure/elector.hpp>
#include <tenure/lock/file_lock.hpp>

#include "fenced_store.hpp"
#include "replica.hpp"

namespace {

using namespace std::chrono_literals;

/// What a replica runs. Each write carries the token of the term in which it was made.
int lead(const std::string& name, const std::filesystem::path& lock_file) {
  tenure::elector elector{tenure::file_lock{lock_file},
                          {.identity = name, .timings = tenure::scaled_timings(3s), .rejoin = true, .on_event = {}}};
  const auto work = [&](const tenure::term& term) {
    while (term.sleep_for(100ms)) std::cout << term.token() << ' ' << name << '\n' << std::flush;
  };
  return elector.run(tenure::shutdown_signal(), work).exit_code();
}

/// Hands `TOKEN VALUE` to the store.
void deliver(const std::string& write, fencing::fenced_store& store) {
  const auto space = write.find(' ');
  const auto token = tenure::fencing_token::parse(write.substr(0, space)).value();
  const auto value = write.substr(space + 1);
  const bool accepted = store.write(token, value);
  std::cout << "store: " << (accepted ? "accepted " : "REFUSED ") << value << "'s write with token " << token << '\n';
}

void show(const std::filesystem::path& lock_file) {
  fencing::fenced_store store;
  const fencing::replica alice{[&] { return lead("alice", lock_file); }};
  deliver(alice.receive(), store);

  const auto under_way = alice.receive();
  alice.freeze();
  std::cout << "alice sent another write while her term was valid. It is delayed, and she is frozen.\n";

  const fencing::replica bob{[&] { return lead("bob", lock_file); }};
  deliver(bob.receive(), store);

  std::cout << "bob has waited out her lease, and leads. Now her write arrives.\n";
  deliver(under_way, store);
  std::cout << "The store holds " << store.read() << "'s value.\n";
}

}  // namespace

int main() {
  std::string folder = std::filesystem::temp_directory_path() / "tenure-fencing-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) {
    std::cerr << "fencing: cannot create " << folder << '\n';
    return EXIT_FAILURE;
  }
  int code = EXIT_SUCCESS;
  try {
    show(folder + "/lock");
  } catch (const std::exception& error) {
    std::cerr << "fencing: " << error.what() << '\n';
    code = EXIT_FAILURE;
  }
  std::filesystem::remove_all(folder);
  return code;
}
