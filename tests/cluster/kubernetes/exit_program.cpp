// Ends while the library's threads are busy: kubernetes-exit KUBECONFIG destroy|leave|fork|exec|once|read
// Every name that it looks up hangs for ever. With --libcurl-version alone, it says which libcurl it runs on.

#include <curl/curl.h>
#include <netdb.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <optional>
#include <string_view>
#include <variant>

#include <tenure/kubernetes.hpp>
#include <tenure/lock/detail/await.hpp>

// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
extern "C" int getaddrinfo(const char* /*name*/, const char* /*service*/, const addrinfo* /*hints*/,
                           addrinfo** /*found*/) {
  std::puts("resolving");
  std::fflush(stdout);
  for (;;) ::pause();
}

namespace {

using namespace std::chrono_literals;

void print_read(tenure::kubernetes::lease_lock& lease, tenure::duration limit) {
  const auto result = tenure::detail::await_read(lease, limit);
  const auto* const fault = std::get_if<tenure::failure>(&result);
  std::puts(fault != nullptr ? fault->message.c_str() : "answered");
  std::fflush(stdout);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc == 2 && std::string_view{argv[1]} == "--libcurl-version") {
    const auto& built = *curl_version_info(CURLVERSION_NOW);
    const bool has_http2 = (built.features & CURL_VERSION_HTTP2) != 0;
    std::printf("libcurl %s, %s, %s HTTP/2\n", built.version, built.ssl_version, has_http2 ? "with" : "without");
    return 0;
  }
  if (argc != 3) return 2;
  const std::string_view mode = argv[2];
  std::optional<tenure::kubernetes::lease_lock> lease;
  try {
    lease = tenure::kubernetes::connect({.kubeconfig = argv[1]}).lease("exit");
  } catch (const tenure::settings_error& error) {
    std::puts(error.what());
    return 2;
  }
  if (mode == "read") {
    print_read(*lease, 1min);
    return 0;
  }
  if (mode == "once") {
    print_read(*lease, 300ms);
    print_read(*lease, 300ms);
    return 0;
  }

  std::optional watch{lease->watch(tenure::watch_sink{[](const tenure::read_result&) {}})};
  print_read(*lease, 1min);
  for (int i = 0; i < 40; ++i) lease->read(1min, tenure::read_reply{[](const tenure::read_result&) {}});
  if (mode == "leave") std::exit(0);
  if (mode == "exec") return ::execlp("ls", "ls", "-l", "/proc/self/fd", nullptr);
  if (mode == "fork") {
    const pid_t child = ::fork();
    int status = 0;
    if (child != 0 && (::waitpid(child, &status, 0) != child || status != 0)) return 1;
    print_read(*lease, 1min);
  }
  watch.reset();
  lease.reset();
}
