// The rest of a user's program: it needs the term, and nothing of Kubernetes.

#include "work.hpp"

#include <chrono>
#include <cstdio>

void work(const tenure::term& term) {
  do {
    std::printf("working with token %s\n", term.token().to_string().c_str());
    std::fflush(stdout);
  } while (term.sleep_for(std::chrono::seconds{1}));
}
