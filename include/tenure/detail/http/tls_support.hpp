#pragma once

#include <curl/curl.h>

#include <memory>
#include <new>
#include <optional>
#include <string>

#include <tenure/detail/http/background_threads.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/election/failure.hpp>

// Puts a route's trust and identity on a libcurl handle, or says what this process's libcurl cannot do.

namespace tenure::detail::http {

inline bool has_feature(int feature) noexcept { return (curl_version_info(CURLVERSION_NOW)->features & feature) != 0; }

using easy_handle = std::unique_ptr<CURL, void (*)(CURL*)>;

inline easy_handle make_easy_handle() {
  easy_handle made{curl_easy_init(), curl_easy_cleanup};
  if (!made) throw std::bad_alloc{};
  return made;
}

/// Sets options on a handle, and remembers the first that libcurl refuses.
class option_setter {
 public:
  explicit option_setter(CURL* easy) noexcept : easy_{easy} {}

  /// `purpose` is a literal that continues "libcurl cannot".
  template <class Value>
  void set(CURLoption option, Value value, const char* purpose = "make this request") noexcept {
    if (const auto result = curl_easy_setopt(easy_, option, value); result != CURLE_OK) refuse(purpose, result);
  }

  /// For an option that a libcurl may lack without harm. Says whether it was set.
  template <class Value>
  bool set_if_known(CURLoption option, Value value, const char* purpose = "make this request") noexcept {
    const auto result = curl_easy_setopt(easy_, option, value);
    if (result == CURLE_OUT_OF_MEMORY) refuse(purpose, result);
    return result == CURLE_OK;
  }

  /// Does nothing if `pem` is empty. It must outlive the handle.
  void set_pem(CURLoption option, const std::string& pem, const char* purpose) noexcept {
    curl_blob blob{const_cast<char*>(pem.data()), pem.size(), CURL_BLOB_NOCOPY};
    if (!pem.empty()) set(option, &blob, purpose);
  }

  void refuse(const char* purpose, CURLcode result) noexcept {
    if (refused_ != nullptr) return;
    refused_ = purpose;
    result_ = result;
  }

  [[nodiscard]] CURL* handle() const noexcept { return easy_; }

  /// If this is set, the handle must not be used: it might verify nothing.
  [[nodiscard]] std::optional<std::string> refusal() const {
    if (refused_ == nullptr) return std::nullopt;
    const auto& built = *curl_version_info(CURLVERSION_NOW);
    const auto text = "this program's libcurl (" + std::string{built.version} + " on " +
                      (built.ssl_version != nullptr ? built.ssl_version : "no TLS library") + ") cannot " + refused_;
    const bool lacks_it = result_ == CURLE_NOT_BUILT_IN || result_ == CURLE_UNKNOWN_OPTION;
    return text + (lacks_it ? "; use libcurl 7.81 or later, built on OpenSSL"
                            : ": " + std::string{curl_easy_strerror(result_)});
  }

 private:
  CURL* easy_;
  const char* refused_ = nullptr;
  CURLcode result_ = CURLE_OK;
};

/// libcurl has each of these once for the server and once for an HTTPS proxy.
struct trust_options {
  CURLoption version, authorities, file, directory;
  const char* purpose;
};

inline void set_trust(option_setter& on, const trust_options& option, const route& via) {
  on.set(option.version, static_cast<long>(CURL_SSLVERSION_TLSv1_2), "insist on TLS 1.2");
  if (via.authorities.empty()) {
    if (!via.system_ca_file.empty()) on.set(option.file, via.system_ca_file.c_str(), "use SSL_CERT_FILE");
    if (!via.system_ca_directory.empty()) on.set(option.directory, via.system_ca_directory.c_str(), "use SSL_CERT_DIR");
    return;
  }
  on.set_pem(option.authorities, via.authorities, option.purpose);
  // The system's authorities must not be trusted as well. Those in memory replace its file, and not its directory. A
  // recent libcurl takes a null directory for the default, so this names one that can hold nothing. A TLS library for
  // which libcurl lacks the option reads no directory.
  on.set(option.file, static_cast<const char*>(nullptr), option.purpose);
  on.set_if_known(option.directory, "/dev/null", option.purpose);
}

/// With any other TLS library, libcurl accepts a key in memory and then connects without it.
inline bool can_use_key_in_memory(CURL* easy) noexcept {
  curl_tlssessioninfo* tls = nullptr;
  if (curl_easy_getinfo(easy, CURLINFO_TLS_SSL_PTR, &tls) != CURLE_OK || tls == nullptr) return false;
  return tls->backend == CURLSSLBACKEND_OPENSSL || tls->backend == CURLSSLBACKEND_WOLFSSL;
}

/// `via` must outlive the handle.
inline void set_tls(option_setter& on, const route& via) {
  if (via.proxy && via.proxy->scheme == "https") {
    if (!has_feature(CURL_VERSION_HTTPS_PROXY)) on.refuse("use an HTTPS proxy", CURLE_NOT_BUILT_IN);
    set_trust(on,
              {CURLOPT_PROXY_SSLVERSION, CURLOPT_PROXY_CAINFO_BLOB, CURLOPT_PROXY_CAINFO, CURLOPT_PROXY_CAPATH,
               "check a proxy against a given certificate authority"},
              via);
  }
  if (!via.is_secure()) return;
  if (!has_feature(CURL_VERSION_SSL)) on.refuse("use HTTPS", CURLE_NOT_BUILT_IN);

  on.set(CURLOPT_SSL_VERIFYPEER, via.verify ? 1L : 0L, "verify the server");
  on.set(CURLOPT_SSL_VERIFYHOST, via.verify ? 2L : 0L, "verify the server's name");
  set_trust(on,
            {CURLOPT_SSLVERSION, CURLOPT_CAINFO_BLOB, CURLOPT_CAINFO, CURLOPT_CAPATH,
             "check the server against a given certificate authority"},
            via);
  // A resumed session shows no certificate in either direction, so it would outlive their rotation.
  on.set(CURLOPT_SSL_SESSIONID_CACHE, 0L, "turn off the resuming of TLS sessions");

  if (via.identity.certificate.empty()) return;
  constexpr auto purpose = "present a client certificate";
  if (!can_use_key_in_memory(on.handle())) on.refuse(purpose, CURLE_NOT_BUILT_IN);
  on.set_pem(CURLOPT_SSLCERT_BLOB, via.identity.certificate, purpose);
  on.set_pem(CURLOPT_SSLKEY_BLOB, via.identity.key, purpose);
  on.set(CURLOPT_KEYPASSWD, "", purpose);  // An encrypted key must fail, not prompt.
}

/// Throws `settings_error`, naming the cause, if libcurl cannot verify and authenticate as `via` asks. Opens nothing.
inline void require_tls_support(const route& via) {
  background_threads::of_this_process();
  const auto easy = make_easy_handle();
  option_setter trial{easy.get()};
  set_tls(trial, via);
  if (const auto why = trial.refusal()) throw settings_error{"cannot connect to " + via.describe() + ": " + *why};
}

}  // namespace tenure::detail::http
