// The stored form of the fence's ledger.

#include <tenure/kubernetes/detail/fence/ledger.hpp>

#include "common.hpp"

namespace kube_test {

TEST_CASE("version 1 of the ledger opens whole, and is written back as it was") {
  const auto sample = json::parse(support::read_file(TENURE_SOURCE_DIR "/tests/formats/fence-ledger-v1.json"));
  const tenure::detail::kube::ledger read{sample};
  CHECK(read.token_of("shop/orders").to_string() == "1207");
  CHECK(read.newest().text() == "shop/billing/1249");
  CHECK_FALSE(read.admits_everything());

  const auto written = read.patch();
  CHECK(written.at("rules") == sample.at("rules"));
  CHECK(written.at("metadata").at("annotations") == sample.at("metadata").at("annotations"));
}

}  // namespace kube_test
