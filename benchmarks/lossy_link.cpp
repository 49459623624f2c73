// Preloaded into a program, it loses one in twenty of the datagrams that the program sends.

#include <sys/random.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cstddef>
#include <cstdint>

extern "C" ssize_t sendto(int socket, const void* data, std::size_t size, int flags, const void* to, unsigned to_size) {
  std::uint32_t roll = 0;
  if (to != nullptr && ::getentropy(&roll, sizeof roll) == 0 && roll % 20 == 0) return static_cast<ssize_t>(size);
  return ::syscall(SYS_sendto, socket, data, size, flags, to, to_size);
}
