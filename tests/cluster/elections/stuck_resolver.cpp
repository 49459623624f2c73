// Preloaded into a process, it makes every name lookup hang.

#include <unistd.h>

#include <cstdio>

extern "C" int getaddrinfo(const char* /*name*/, const char* /*service*/, const void* /*hints*/, void** /*result*/) {
  std::fputs("stuck in DNS\n", stderr);
  while (true) ::pause();
}
