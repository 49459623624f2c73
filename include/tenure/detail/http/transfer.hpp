#pragma once

#include <curl/curl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <cstddef>
#include <map>
#include <memory>
#include <new>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <tenure/detail/http/exchange.hpp>
#include <tenure/detail/http/route.hpp>
#include <tenure/detail/http/tls_support.hpp>
#include <tenure/detail/os/descriptor.hpp>
#include <tenure/detail/text/split.hpp>

namespace tenure::detail::http {

/// The open connections that some transfers may use. They close with the last of those.
using connection_cache = std::shared_ptr<CURLSH>;

inline connection_cache make_connection_cache() {
  connection_cache cache{curl_share_init(), curl_share_cleanup};
  if (!cache || curl_share_setopt(cache.get(), CURLSHOPT_SHARE, CURL_LOCK_DATA_CONNECT) != CURLSHE_OK) {
    throw std::bad_alloc{};
  }
  return cache;
}

inline failure out_of_memory() { return {errc::unavailable, "out of memory", false}; }

/// nghttp2 refuses more than 64 KiB of headers.
inline bool has_huge_token(const route& via) noexcept { return via.identity.bearer_token.size() > 48'000; }

/// What all the streams of a lane have received.
struct stream_progress {
  std::size_t bytes = 0;  ///< With their headers.
  /// When each connection last brought any, by its peer's address and its local port. Its streams share the value.
  std::map<std::pair<std::string, int>, std::weak_ptr<clock::time_point>> heard_at;

  [[nodiscard]] std::shared_ptr<clock::time_point> join(const char* peer, int local_port) {
    std::erase_if(heard_at, [](const auto& each) { return each.second.expired(); });
    auto& known = heard_at[{peer, local_port}];
    auto shared = known.expired() ? std::make_shared<clock::time_point>() : known.lock();
    known = shared;
    return shared;
  }
};

/// A libcurl easy handle that carries one exchange at a time, and sets only what differs from the last. For one thread.
class transfer {
 public:
  /// For requests, over HTTP/1.1. Its owner knows it by `tag`.
  transfer(connection_cache connections, std::shared_ptr<const route> to, std::size_t tag)
      : cache_{std::move(connections)}, route_{std::move(to)}, number_{tag} {
    options_.set(CURLOPT_PRIVATE, static_cast<void*>(this));
    options_.set(CURLOPT_SHARE, cache_.get());
    options_.set(CURLOPT_NOSIGNAL, 1L);
    options_.set(CURLOPT_ERRORBUFFER, error_text_.data());
    options_.set(CURLOPT_WRITEFUNCTION, &on_body);
    options_.set(CURLOPT_WRITEDATA, this);
    options_.set(CURLOPT_HEADERFUNCTION, &pass_to<&transfer::receive_header>);
    options_.set(CURLOPT_HEADERDATA, this);
    options_.set(CURLOPT_PREREQFUNCTION, &on_sending, "tell when a request is sent");
    options_.set(CURLOPT_PREREQDATA, this);
    options_.set(CURLOPT_OPENSOCKETFUNCTION, &open_socket);
    options_.set(CURLOPT_OPENSOCKETDATA, this);
    options_.set(CURLOPT_RESOLVER_START_FUNCTION, &on_resolving);
    options_.set(CURLOPT_RESOLVER_START_DATA, this);
    // Each new connection asks afresh. libcurl would keep an old address for a minute, and a failure for half of one.
    options_.set(CURLOPT_DNS_CACHE_TIMEOUT, 0L);
    options_.set_if_known(static_cast<CURLoption>(quick_exit_option), 1L);  // No exit waits for a stuck lookup.
    options_.set(CURLOPT_PATH_AS_IS, 1L);
    options_.set(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_1_1));
    // libcurl 7 cuts a GET off after two buffers.
    if (has_huge_token(*route_)) options_.set(CURLOPT_UPLOAD_BUFFERSIZE, 1024L * 1024);
    options_.set(CURLOPT_TCP_KEEPALIVE, 1L);
    options_.set(CURLOPT_TCP_KEEPIDLE, 30L);
    options_.set(CURLOPT_TCP_KEEPINTVL, 5L);
    set_proxy();
    set_tls(options_, *route_);
    if (route_->is_secure()) set_user_and_server_name();
  }

  /// For a stream. If it `shares` a connection, that is by HTTP/2, where the server has it.
  transfer(connection_cache connections, std::shared_ptr<const route> to, stream_progress& progress, bool shares)
      : transfer{std::move(connections), std::move(to), 0} {
    progress_ = &progress;
    if (shares) options_.set_if_known(CURLOPT_HTTP_VERSION, static_cast<long>(CURL_HTTP_VERSION_2TLS));
  }

  transfer(const transfer&) = delete;
  transfer& operator=(const transfer&) = delete;

  /// The transfer that owns `easy`.
  static transfer& of(CURL* easy) noexcept {
    char* owner = nullptr;
    curl_easy_getinfo(easy, CURLINFO_PRIVATE, &owner);
    return *reinterpret_cast<transfer*>(owner);
  }

  [[nodiscard]] CURL* handle() const noexcept { return easy_.get(); }
  [[nodiscard]] std::size_t number() const noexcept { return number_; }
  [[nodiscard]] const connection_cache& cache() const noexcept { return cache_; }
  [[nodiscard]] const std::shared_ptr<const route>& via() const noexcept { return route_; }
  [[nodiscard]] const exchange& carried() const noexcept { return *exchange_; }
  [[nodiscard]] std::optional<clock::time_point> sent_at() const noexcept { return sent_at_; }
  [[nodiscard]] bool is_resolving() const noexcept { return resolving_; }
  [[nodiscard]] bool is_abandoned() const noexcept { return !exchange_; }
  [[nodiscard]] bool is_streaming() const noexcept {
    return (exchange_->on_line || exchange_->on_bytes) && sent_at_ && status() == 200;
  }
  [[nodiscard]] bool is_paused() const noexcept { return is_paused_; }

  /// When a stream's connection last brought anything, for it or for another.
  [[nodiscard]] clock::time_point heard_at() const noexcept { return heard_at_ ? *heard_at_ : clock::time_point{}; }

  /// Of a stream that has opened.
  [[nodiscard]] bool is_multiplexed() const noexcept {
    return info<long>(CURLINFO_HTTP_VERSION) >= static_cast<long>(CURL_HTTP_VERSION_2_0);
  }

  /// Gives a failure if libcurl refused a setting. Then the transfer must not run.
  [[nodiscard]] std::optional<failure> begin(std::shared_ptr<exchange> next) {
    exchange_ = std::move(next);
    sent_at_.reset();
    resent_ = withheld_ = too_long_ = false;
    socket_error_ = 0;
    error_text_.front() = '\0';
    address_.assign(base_).append(exchange_->path);
    options_.set(CURLOPT_URL, address_.c_str());
    if (exchange_->method == "GET") {
      options_.set(CURLOPT_HTTPGET, 1L);
    } else {
      options_.set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(exchange_->body.size()));
      options_.set(CURLOPT_POSTFIELDS, exchange_->body.c_str());
    }
    if (method_ != exchange_->method) {
      options_.set(CURLOPT_CUSTOMREQUEST, std::string{exchange_->method}.c_str());
      method_ = exchange_->method;
    }
    const bool wants_gzip = exchange_->accepts_gzip && route_->compresses && has_feature(CURL_VERSION_LIBZ);
    options_.set(CURLOPT_ACCEPT_ENCODING, wants_gzip ? "gzip" : nullptr);
    if (!fits_header(exchange_->authorization) || !std::ranges::all_of(exchange_->headers, fits_header)) {
      return failure{errc::rejected, "a header of the request holds a control character", false};
    }
    if (accept_ != exchange_->accept || content_type_ != exchange_->content_type ||
        authorization_ != exchange_->authorization || own_headers_ != exchange_->headers) {
      set_headers();
    }
    const auto refusal = options_.refusal();
    if (!refusal) return std::nullopt;
    return failure{errc::unavailable, "cannot reach " + route_->describe() + ": " + *refusal, false};
  }

  /// Offers the reader the bytes again that it had no room for.
  void resume() noexcept {
    if (!std::exchange(is_paused_, false)) return;
    note_progress(0);
    curl_easy_pause(easy_.get(), CURLPAUSE_CONT);
  }

  /// Lets go of the exchange while its server's name is still being looked up. No connection follows.
  void abandon() noexcept { exchange_.reset(); }

  /// libcurl no longer runs it.
  void note_end() noexcept { resolving_ = false; }

  /// Ends the exchange with `result`. The response points into `body`.
  [[nodiscard]] response take_response(CURLcode result, std::string& body) {
    response reply{.status = sent_at_ ? status() : 0,
                   .resent = resent_,
                   .via = route_.get(),
                   .withheld = withheld_,
                   .kept_route = route_,
                   .warnings = std::exchange(warnings_, {})};
    if (result != CURLE_OK) reply.fault = explain(result);
    if (reply.status >= 400) {
      const auto seconds = std::clamp<curl_off_t>(info<curl_off_t>(CURLINFO_RETRY_AFTER), 0, 3600);
      reply.retry_after = std::chrono::seconds{seconds};
    }
    if ((reply.status == 401 || is_tls_fault(result)) && route_->on_refused) route_->on_refused(reply.status == 401);
    body.swap(received_);
    received_.clear();
    reply.body = body;
    exchange_.reset();
    return reply;
  }

 private:
  using text_list = std::unique_ptr<curl_slist, void (*)(curl_slist*)>;

  // By number, since a program that was built with older headers may run on libcurl 7.87 or later.
  static constexpr int quick_exit_option = CURLOPTTYPE_LONG + 322;

  template <class Value>
  [[nodiscard]] Value info(CURLINFO what) const noexcept {
    Value value{};
    curl_easy_getinfo(easy_.get(), what, &value);
    return value;
  }

  void append(text_list& list, const std::string& text) noexcept {
    curl_slist* const head = curl_slist_append(list.get(), text.c_str());
    if (head == nullptr) options_.refuse("make this request", CURLE_OUT_OF_MEMORY);
    if (!list) list.reset(head);
  }

  [[nodiscard]] int status() const noexcept { return static_cast<int>(info<long>(CURLINFO_RESPONSE_CODE)); }

  void set_proxy() {
    // Empty texts keep libcurl from reading the environment. One that was built without proxies never does.
    options_.set_if_known(CURLOPT_NOPROXY, "");
    options_.set_if_known(CURLOPT_PROXY, "");
    if (!route_->proxy) return;
    const url& proxy = *route_->proxy;
    const std::string scheme = proxy.scheme == "socks5" ? "socks5h" : proxy.scheme;  // The proxy resolves names.
    const std::string user = proxy.user_info.empty() ? "" : proxy.user_info + '@';
    options_.set(CURLOPT_PROXY, (scheme + "://" + user + proxy.authority()).c_str(), "use a proxy");
  }

  void set_user_and_server_name() {
    if (!route_->identity.user.empty()) {
      options_.set(CURLOPT_USERNAME, route_->identity.user.c_str(), "send a user name");
      options_.set(CURLOPT_PASSWORD, route_->identity.password.c_str(), "send a password");
    }
    if (route_->server_name.empty()) return;
    base_ = "https://" + bracketed(route_->server_name) + ':' + route_->server.port + route_->server.path;
    append(real_host_, "::" + route_->server.authority());
    options_.set(CURLOPT_CONNECT_TO, real_host_.get(), "verify the server by another name");
  }

  void set_headers() {
    accept_ = exchange_->accept;
    content_type_ = exchange_->content_type;
    authorization_ = exchange_->authorization;
    own_headers_ = exchange_->headers;
    headers_.reset();
    append(headers_, "Accept: " + std::string{accept_});
    append(headers_, "Content-Type: " + std::string{content_type_});
    append(headers_, "Expect:");
    if (real_host_) append(headers_, "Host: " + route_->server.authority());
    if (!authorization_.empty()) {
      append(headers_, "Authorization: " + authorization_);
    } else if (const auto& token = route_->identity.bearer_token; route_->is_secure() && !token.empty()) {
      append(headers_, "Authorization: Bearer " + token);
    }
    const bool impersonates =
        std::ranges::any_of(own_headers_, [](const auto& each) { return each.starts_with("Impersonate-User:"); });
    for (const auto& header : route_->headers) {
      if (!impersonates || !header.starts_with("Impersonate-")) append(headers_, header);
    }
    for (const auto& header : own_headers_) append(headers_, header);
    options_.set(CURLOPT_HTTPHEADER, headers_.get());
  }

  bool receive(std::string_view bytes) {
    const bool streaming = is_streaming();
    note_progress(bytes.size());
    if (streaming && exchange_->on_bytes) {
      is_paused_ = !exchange_->cancelled && !exchange_->on_bytes(bytes);
      return true;
    }
    while (!bytes.empty() && !exchange_->cancelled) {
      const auto piece = streaming ? bytes.substr(0, bytes.find('\n')) : bytes;
      too_long_ = received_.size() + piece.size() > exchange_->max_bytes;
      if (too_long_) return false;
      received_ += piece;
      if (piece.size() == bytes.size()) break;
      bytes.remove_prefix(piece.size() + 1);
      if (!trimmed(received_).empty() && !exchange_->on_line(received_)) return false;
      received_.clear();
    }
    return true;
  }

  bool receive_header(std::string_view line) {
    constexpr std::string_view name = "warning:";
    constexpr std::size_t most_warnings = 64;
    note_progress(line.size());
    const bool is_warning = line.size() > name.size() && lower_case(line.substr(0, name.size())) == name;
    if (is_warning && warnings_.size() < most_warnings) warnings_.emplace_back(trimmed(line.substr(name.size())));
    return true;
  }

  void note_progress(std::size_t bytes) noexcept {
    if (!heard_at_) return;
    progress_->bytes += bytes;
    *heard_at_ = clock::now();
  }

  static constexpr bool is_tls_fault(CURLcode result) noexcept {
    return result == CURLE_PEER_FAILED_VERIFICATION || result == CURLE_SSL_CONNECT_ERROR ||
           result == CURLE_SSL_CERTPROBLEM || result == CURLE_SSL_CACERT_BADFILE ||
           result == CURLE_BAD_FUNCTION_ARGUMENT ||  // An unreadable key.
           result == CURLE_RECV_ERROR;               // TLS 1.3 refuses a client's certificate after the handshake.
  }

  /// One fault always gets one text, with no times in it, so that repeats can be recognised.
  [[nodiscard]] failure explain(CURLcode result) const {
    const bool sent = sent_at_.has_value();
    const auto fault = [sent](errc code, const std::string& text) { return failure{code, text, sent}; };
    const auto where = route_->describe();
    if (withheld_) return fault(errc::rejected, "the request to " + where + " was withheld");
    if (too_long_) {
      return fault(errc::corrupt, std::string{is_streaming() ? "a line" : "the reply"} + " from " + where +
                                      " is past the limit of " + std::to_string(exchange_->max_bytes) + " bytes");
    }
    if (result == CURLE_OPERATION_TIMEDOUT) return route_->timeout(sent);
    std::string cause = curl_easy_strerror(result);
    const auto tunnel = info<long>(CURLINFO_HTTP_CONNECTCODE);
    const auto os_error = static_cast<int>(info<long>(CURLINFO_OS_ERRNO));
    if (tunnel >= 300) {
      cause = "the proxy answered HTTP " + std::to_string(tunnel);
    } else if (socket_error_ != 0 && !sent) {
      cause = "cannot open a socket: " + std::generic_category().message(socket_error_);
    } else if (result == CURLE_COULDNT_CONNECT) {
      cause = route_->proxy ? "cannot connect to the proxy" : "cannot connect";
      if (os_error != 0) cause += ": " + std::generic_category().message(os_error);
    } else if (is_tls_fault(result) && error_text_.front() != '\0') {
      cause = error_text_.data();
      if (result == CURLE_PEER_FAILED_VERIFICATION) cause += "; check the certificate authority and the server's name";
    }
    return fault(errc::unavailable, (sent ? "lost the connection to " : "cannot reach ") + where + ": " + cause);
  }

  template <bool (transfer::*Receive)(std::string_view)>
  static std::size_t pass_to(char* bytes, std::size_t /*one*/, std::size_t count, void* self) noexcept {
    try {
      return (static_cast<transfer*>(self)->*Receive)({bytes, count}) ? count : 0;
    } catch (const std::bad_alloc&) {
      return 0;
    }
  }

  static std::size_t on_body(char* bytes, std::size_t one, std::size_t count, void* self) noexcept {
    const auto taken = pass_to<&transfer::receive>(bytes, one, count, self);
    return static_cast<transfer*>(self)->is_paused_ ? CURL_WRITEFUNC_PAUSE : taken;
  }

  /// The last moment at which a request can be held back. It comes again if libcurl sends a second copy.
  static int on_sending(void* owner, char* peer, char* /*local*/, int /*peer_port*/, int local_port) noexcept try {
    auto& self = *static_cast<transfer*>(owner);
    if (self.is_abandoned()) return CURL_PREREQFUNC_ABORT;
    self.resolving_ = false;
    self.withheld_ = self.exchange_->may_send && !self.exchange_->may_send();
    if (self.withheld_) return CURL_PREREQFUNC_ABORT;
    if (self.progress_ != nullptr) self.heard_at_ = self.progress_->join(peer, local_port);
    self.resent_ = self.sent_at_.has_value();
    self.sent_at_ = clock::now();
    return CURL_PREREQFUNC_OK;
  } catch (const std::bad_alloc&) {
    return CURL_PREREQFUNC_ABORT;
  }

  static int on_resolving(void* /*resolver*/, void* /*reserved*/, void* owner) noexcept {
    reserve_standard_descriptors();  // The lookup opens descriptors of its own.
    static_cast<transfer*>(owner)->resolving_ = true;
    return 0;
  }

  static curl_socket_t open_socket(void* owner, curlsocktype /*purpose*/, curl_sockaddr* to) noexcept {
    auto& self = *static_cast<transfer*>(owner);
    self.resolving_ = false;
    if (self.is_abandoned()) return CURL_SOCKET_BAD;
    // No program of ours may inherit it, and it must not take the number of a standard stream.
    const int socket = descriptor{::socket(to->family, to->socktype | SOCK_CLOEXEC, to->protocol)}.release();
    self.socket_error_ = socket < 0 && errno != EAFNOSUPPORT ? errno : 0;
    return socket;
  }

  connection_cache cache_;
  std::shared_ptr<const route> route_;
  std::size_t number_;
  stream_progress* progress_ = nullptr;
  std::shared_ptr<clock::time_point> heard_at_;  // Of a stream that has been sent.
  std::shared_ptr<exchange> exchange_;
  std::string base_ = route_->server.address();
  std::string address_;
  std::string received_;
  std::vector<std::string> warnings_;
  std::string_view method_ = "GET";
  std::string_view accept_;
  std::string_view content_type_;
  std::string authorization_;
  std::vector<std::string> own_headers_;
  text_list headers_{nullptr, curl_slist_free_all};
  text_list real_host_{nullptr, curl_slist_free_all};
  std::array<char, CURL_ERROR_SIZE> error_text_{};
  std::optional<clock::time_point> sent_at_;
  int socket_error_ = 0;
  bool resolving_ = false;
  bool resent_ = false;
  bool withheld_ = false;
  bool too_long_ = false;
  bool is_paused_ = false;
  easy_handle easy_ = make_easy_handle();  // After all that it points at.
  option_setter options_{easy_.get()};
};

}  // namespace tenure::detail::http
