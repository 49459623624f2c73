// witness RESUME_FILE LOCK_FILE
// Built against the last release.

#include <tenure/lock/file_lock.hpp>
#include <tenure/shutdown_signal.hpp>
#include <tenure/witness.hpp>

int main(int argc, char** argv) {
  if (argc != 3) return 2;
  return tenure::witness{argv[1], tenure::file_lock{argv[2]}}.run(tenure::shutdown_signal()).exit_code();
}
