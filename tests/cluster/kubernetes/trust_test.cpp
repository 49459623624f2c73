// Whom libcurl trusts, and who it says we are. These cases hold on every libcurl, and the version matrix runs them.

#include <curl/curl.h>

#include <tenure/detail/http/tls_support.hpp>

#include "setup.hpp"

namespace kube_test {

bool libcurl_is_on_openssl() {
  return std::string_view{curl_version_info(CURLVERSION_NOW)->ssl_version}.starts_with("OpenSSL");
}

/// Where libcurl was built to look for authorities: its file, or its directory. Empty if it has none, or does not say.
std::string built_in_store(bool directory) {
  const std::unique_ptr<CURL, void (*)(CURL*)> easy{curl_easy_init(), curl_easy_cleanup};
  char* path = nullptr;
  curl_easy_getinfo(easy.get(), static_cast<CURLINFO>(CURLINFO_STRING + (directory ? 62 : 61)), &path);  // Since 7.84.
  return path != nullptr ? path : "";
}

TEST_CASE("a kubeconfig that names an authority trusts no other, not even the system's", "[any-tls]") {
  const clean_environment here;
  const support::authority other;
  const auto& signer = plane().server_ca().file();
  const auto hash = support::run({"openssl", "x509", "-hash", "-noout", "-in", signer}).out.substr(0, 8);
  here.files.write("store/" + hash + ".0", support::read_file(signer));
  const std::string store = here.files / "store";

  std::vector<std::string> prefix;
  SECTION("as the environment names them") { prefix = {"env", "SSL_CERT_FILE=" + signer, "SSL_CERT_DIR=" + store}; }
  SECTION("in libcurl's own places") {
    const auto file = built_in_store(false);
    const auto directory = built_in_store(true);
    if (file.empty() || !support::find_program("unshare") || support::run({"unshare", "-rm", "true"}).code != 0) {
      support::skip("this needs libcurl 7.84 and a mount namespace");
      return;
    }
    if (file.starts_with(directory + '/')) {
      here.files.write("store/" + std::filesystem::path{file}.filename().string(), support::read_file(signer));
    }
    // Only the child sees these mounts.
    const std::string script = R"(mount --bind "$1" "$2" && { [ -z "$4" ] || mount --bind "$3" "$4"; } && shift 4 &&
                                  exec env -u SSL_CERT_FILE -u SSL_CERT_DIR "$@")";
    prefix = {"unshare", "-rm", "sh", "-c", script, "sh", signer, file, store, directory};
  }
  const auto read_with = [&](const json& authority) {
    auto command = prefix;
    const auto text = config_text(server_entry({{"certificate-authority", authority}}), admin_entry());
    command.insert(command.end(), {TENURE_BIN_DIR "/kubernetes-exit", here.files.write("config", text), "read"});
    const auto ended = support::run(command);
    return ended.out + ended.err;
  };
  CHECK_THAT(read_with(nullptr), contains("answered"));
  CHECK_THAT(read_with(other.file()),
             !contains("answered") && (contains("check the certificate authority") || contains("built on OpenSSL")));
}

// A recent libcurl takes a null directory for the one that it was built with. The builds that the matrix can fetch have
// none, so the case above would not notice.
TEST_CASE("the directory of authorities is replaced, and not left to libcurl's default") {
  namespace http = tenure::detail::http;
  const auto easy = http::make_easy_handle();
  http::option_setter setter{easy.get()};
  const http::route route{.authorities = "named"};
  // CURLOPT_PRIVATE stands in for the directory's option, which cannot be read back.
  http::set_trust(setter, {CURLOPT_SSLVERSION, CURLOPT_CAINFO_BLOB, CURLOPT_CAINFO, CURLOPT_PRIVATE, ""}, route);
  char* directory = nullptr;
  REQUIRE(curl_easy_getinfo(easy.get(), CURLINFO_PRIVATE, &directory) == CURLE_OK);
  REQUIRE(directory != nullptr);
  CHECK(std::filesystem::is_character_file(directory));
}

TEST_CASE("an authority or a client certificate is used, or connect names what libcurl lacks", "[any-tls]") {
  clean_environment here;
  here.set("SSL_CERT_FILE", plane().server_ca().file());
  const auto pair = plane().client_ca().issue_client("holder");
  const json by_system{{"certificate-authority", nullptr}};
  auto server = server_entry();
  auto user = admin_entry();
  std::string lacking = "cannot check the server against a given certificate authority";
  if (GENERATE(false, true)) {
    server = server_entry(by_system);
    user = {{"client-certificate", pair.certificate}, {"client-key", pair.key}};
    lacking = "cannot present a client certificate";
  }
  std::optional<k8s::cluster> cluster;
  try {
    cluster = k8s::connect({.kubeconfig = here.files.write("config", config_text(server, user))});
  } catch (const tenure::settings_error& refusal) {
    CHECK_FALSE(libcurl_is_on_openssl());
    CHECK_THAT(refusal.what(), contains(lacking) && contains(curl_version_info(CURLVERSION_NOW)->ssl_version));
    return;
  }
  as<tenure::absent>(fetch(cluster->lease("nobody")));  // An anonymous user would be forbidden.
}

TEST_CASE("a token and the system's authorities are enough to elect and to watch", "[any-tls]") {
  clean_environment here;
  here.set("SSL_CERT_FILE", plane().server_ca().file());
  const auto text = config_text(server_entry({{"certificate-authority", nullptr}}), admin_entry());
  const auto lease = k8s::connect({.kubeconfig = here.files.write("config", text)}).lease(plane().new_namespace(), "x");
  const collected<tenure::read_result> seen;
  const auto watch = lease.watch(tenure::watch_sink{seen});
  const candidate leader{lease};
  CHECK(as<tenure::snapshot>(seen.at(2)).value.holder == leader.elector.identity());
}

TEST_CASE("a rotated client certificate is used from the next connection on") {
  const bool verifies = GENERATE(true, false);
  const clean_environment here;
  const auto install = [&](const std::string& user) {
    const auto pair = plane().client_ca().issue_client(user, "nobody");
    here.files.write("cert.pem", support::read_file(pair.certificate));
    here.files.write("key.pem", support::read_file(pair.key));
  };
  install("before");
  const json unverified{{"certificate-authority", nullptr}, {"insecure-skip-tls-verify", true}};
  const auto text = config_text(server_entry(verifies ? json::object() : unverified),
                                {{"client-certificate", "cert.pem"}, {"client-key", "key.pem"}});
  const auto lease =
      k8s::connect({.kubeconfig = here.files.write("config", text), .on_event = {}, .reload_period = 10ms}).lease("x");
  // The server's refusal names the user.
  const auto is_taken_for = [&](const std::string& user) {
    const collected<tenure::read_result> seen;
    const auto watch = lease.watch(tenure::watch_sink{seen});
    const auto names_user = contains("User \"" + user + '"');
    return names_user.match(as<tenure::failure>(fetch(lease)).message) &&
           names_user.match(as<tenure::failure>(seen.at(0)).message);
  };
  CHECK(is_taken_for("before"));
  install("after");
  CHECK(eventually([&] { return is_taken_for("after"); }, 20s));
}

}  // namespace kube_test
