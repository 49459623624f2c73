#pragma once

#include <algorithm>
#include <stdexcept>
#include <string>
#include <string_view>

#include <tenure/detail/http/route.hpp>
#include <tenure/kubernetes/detail/config/context.hpp>

#include "support/scratch.hpp"
#include "wire_targets.hpp"

// The decoders of settings. Nothing here connects, or runs a plugin.
namespace fuzz {

namespace http = detail::http;

/// Whether reading this kubeconfig could open a file outside its own folder.
inline bool names_a_path(const json& value) {
  for (const char* key : {"certificate-authority", "client-certificate", "client-key", "tokenFile"}) {
    if (kube::text_member(value, key).find('/') != std::string::npos) return true;
  }
  return value.is_structured() && std::any_of(value.begin(), value.end(), names_a_path);
}

inline bool kubeconfig(std::string_view input) {
  static const support::scratch folder;
  static const auto token_file = folder.write("token", "from-a-file\n");
  if (json document; !kube::parse_yaml(std::string{input}, document) && names_a_path(document)) return false;
  try {
    const auto files = kube::read_kubeconfig_files({folder.write("config", input)});
    const auto route = kube::read_context(files, kube::kubeconfig{files}, "").present_route();
    require(route.server.scheme == "https" || (route.server.scheme == "http" && route.identity == http::credentials{}));
    require(route.server.user_info.empty() && !route.server.host.empty());
    require(route.verify || route.authorities.empty());
    require(route.identity.certificate.empty() == route.identity.key.empty());
    require(http::fits_header(route.identity.bearer_token) && std::ranges::all_of(route.headers, http::fits_header));
    return true;
  } catch (const tenure::settings_error& refusal) {
    require(is_printable(refusal.what()) && std::string_view{refusal.what()}.starts_with("kubeconfig "));
    return false;
  }
}

/// What is taken from PEM text is taken again unchanged.
inline bool pem(std::string_view input) {
  const std::string text{input};
  try {
    const auto key = detail::pem::private_key(text).text();
    require(detail::pem::private_key(key).text() == key);
    const auto certificates = detail::pem::certificates(text);
    require(detail::pem::certificates(certificates) == certificates);
    return detail::pem::may_be_a_pair(certificates, key);
  } catch (const detail::pem::unusable& refusal) {
    require(is_printable(refusal.what()));
    return false;
  }
}

inline bool base64(std::string_view input) {
  require(detail::from_base64(detail::to_base64(input)) == input);
  return detail::from_base64(std::string{input}).has_value();
}

inline bool plugin_reply(std::string_view input) {
  try {
    const auto issued = kube::decode_exec_credential(std::string{input}, "client.authentication.k8s.io/v1").identity;
    require(issued != http::credentials{} && issued.certificate.empty() == issued.key.empty());
    require(http::fits_header(issued.bearer_token));
    return true;
  } catch (const std::runtime_error& refusal) {
    require(is_printable(refusal.what()) && std::string_view{refusal.what()}.find("secret") == std::string::npos);
  } catch (const tenure::settings_error& refusal) {
    require(std::string_view{refusal.what()}.starts_with("printed a status."));
  }
  return false;
}

/// `URL NO_PROXY`.
inline bool no_proxy(std::string_view input) {
  const auto server = http::parse_url(std::string{tenure::detail::take_field(input, ' ')});
  if (!server) return false;
  const std::string list{input};
  const bool bypassed = http::bypasses_proxy(*server, list);
  bool by_an_entry = http::bypasses_proxy(*server, "");
  while (!input.empty())
    by_an_entry = http::bypasses_proxy(*server, tenure::detail::take_field(input, ',')) || by_an_entry;
  require(bypassed == by_an_entry);
  require(bypassed == http::bypasses_proxy(*server, ", " + tenure::detail::lower_case(list) + " ,"));
  require(http::bypasses_proxy(*server, list + ",*"));

  // A name covers itself and what is below it, and no name that merely ends alike.
  const auto& host = server->host;
  if (host.find_first_not_of("abcdefghijklmnopqrstuvwxyz-") == std::string::npos) {
    const auto covers = [&](const std::string& name, const std::string& entry) {
      return http::bypasses_proxy({.host = name + ".invalid", .port = "443"}, entry);
    };
    const auto entry = host + ".invalid";
    require(covers(host, entry) && covers("a." + host, entry) && covers(host, entry + ":443"));
    require(!covers('a' + host, entry) && !covers(host, '.' + entry) && !covers(host, entry + ":80"));
  }
  return bypassed;
}

}  // namespace fuzz
