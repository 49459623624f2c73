#define CATCH_CONFIG_RUNNER
#include "support/catch.hpp"

int main(int argc, char** argv) {
  Catch::Session session;
#if TENURE_CATCH_MAJOR < 3
  session.configData().warnings = Catch::WarnAbout::NoTests;  // A filter that matches nothing is no pass.
#endif
  return session.run(argc, argv) == 0 ? 0 : 1;
}
