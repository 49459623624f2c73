// Preloaded into a process, it has every file seem to lie on the file system whose type is in $VOLUME_TYPE.

#include <sys/vfs.h>

#include <cstdlib>

extern "C" int fstatfs(int /*file*/, struct statfs* volume) noexcept {  // NOLINT(readability-inconsistent-*)
  *volume = {};
  const char* const type = std::getenv("VOLUME_TYPE");
  if (type != nullptr) volume->f_type = static_cast<decltype(volume->f_type)>(std::strtoul(type, nullptr, 16));
  return 0;
}
