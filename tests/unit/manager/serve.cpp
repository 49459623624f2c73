#include "serve.hpp"

#include <memory>
#include <utility>

#include <tenure/manager/probe_server.hpp>

namespace support {

std::function<void(const tenure::term&)> serve(const std::string& address, std::function<tenure::health()> source,
                                               tenure::probe_endpoints served) {
  const auto server = std::make_shared<tenure::probe_server>(address, std::move(source), std::move(served));
  return [server](const tenure::term& term) { server->run(term); };
}

}  // namespace support
