#pragma once

#include <algorithm>
#include <cerrno>
#include <cstddef>
#include <filesystem>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <utility>
#include <vector>

#include <tenure/detail/http/base64.hpp>
#include <tenure/detail/http/url.hpp>
#include <tenure/detail/os/read.hpp>
#include <tenure/detail/text/split.hpp>
#include <tenure/election/failure.hpp>
#include <tenure/text.hpp>

// Picks certificates and keys out of PEM text by the rules of Go's crypto/tls, and writes them again in the one form
// that every TLS library reads. Whether they are valid is for that library to say.
namespace tenure::detail::pem {

/// The text continues a sentence that starts with the name of the PEM text, and quotes none of it.
class unusable : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// One value in DER, the encoding inside PEM.
struct der_value {
  static constexpr unsigned integer = 0x02;
  static constexpr unsigned octet_string = 0x04;
  static constexpr unsigned sequence = 0x30;
  static constexpr unsigned ec_public_key = 0xA1;

  unsigned tag = 0;  ///< Zero if there was no whole value.
  std::string_view content{};
};

/// Removes the first value from `bytes`, and gives it.
inline der_value take_value(std::string_view& bytes) noexcept {
  if (bytes.size() < 2) return {};
  const auto byte = [&](std::size_t at) { return static_cast<unsigned char>(bytes[at]); };
  const bool has_long_length = byte(1) >= 0x80;
  const std::size_t start = 2 + (has_long_length ? byte(1) - 0x80U : 0);
  if (start > std::min<std::size_t>(bytes.size(), 6)) return {};
  std::size_t length = has_long_length ? 0 : byte(1);
  for (std::size_t at = 2; at < start; ++at) length = (length << 8U) | byte(at);
  if (length > bytes.size() - start) return {};
  const der_value value{byte(0), bytes.substr(start, length)};
  bytes.remove_prefix(start + length);
  return value;
}

inline der_value first_value(std::string_view bytes) noexcept { return take_value(bytes); }

struct block {
  std::string label{};
  std::string bytes{};  ///< Empty if the block is not base64.
  bool is_encrypted = false;

  [[nodiscard]] std::string text() const {
    constexpr std::size_t line_length = 64;
    const auto encoded = to_base64(bytes);
    auto out = "-----BEGIN " + label + "-----\n";
    for (std::size_t at = 0; at < encoded.size(); at += line_length) out.append(encoded, at, line_length) += '\n';
    return out + "-----END " + label + "-----\n";
  }
};

/// The blocks whose label ends in `kind`. Text between blocks is skipped. Throws `unusable` if the last has no end,
/// as in a file that is being written.
inline std::vector<block> find_blocks(std::string text, std::string_view kind, const std::string& kind_in_words) {
  constexpr std::string_view begin = "-----BEGIN ";
  constexpr std::string_view dashes = "-----";
  std::replace(text.begin(), text.end(), '\r', '\n');
  std::vector<block> found;
  std::optional<block> open;
  for (std::string_view rest = text; !rest.empty();) {
    const auto line = take_field(rest, '\n');
    const auto words = trimmed(line);
    if (line.starts_with(begin)) {
      open = block{std::string{trimmed(line.substr(begin.size(), line.find(dashes, begin.size()) - begin.size()))}};
    } else if (open && words.starts_with("-----END ") && words.ends_with(dashes)) {
      open->bytes = from_base64(open->bytes).value_or("");
      if (open->label.ends_with(kind)) found.push_back(*open);
      open.reset();
    } else if (open && words.find(':') != std::string_view::npos) {
      open->is_encrypted = open->is_encrypted || words.ends_with("ENCRYPTED");
    } else if (open) {
      open->bytes += words;
    }
  }
  if (open) throw unusable{"is not a complete PEM " + kind_in_words + "; copy it again, with its END line"};
  return found;
}

/// Every certificate in `text`. A damaged one among them is left out, as Go leaves it out of a pool.
inline std::string certificates(const std::string& text) {
  std::string all;
  for (const auto& each : find_blocks(text, "CERTIFICATE", "certificate")) {
    if (first_value(each.bytes).tag == der_value::sequence) all += each.text();
  }
  if (all.empty()) throw unusable{"holds no PEM CERTIFICATE; give a certificate in PEM, as `openssl x509` prints it"};
  return all;
}

/// The first private key in `text`, with the label that fits its bytes. Go ignores the label, and OpenSSL does not.
inline block private_key(const std::string& text) {
  const auto keys = find_blocks(text, "PRIVATE KEY", "private key");
  if (keys.empty()) throw unusable{"holds no PEM PRIVATE KEY; give a key in PEM, as `openssl pkey` prints it"};
  const block& key = keys.front();
  const auto whole = first_value(key.bytes);
  auto fields = whole.tag == der_value::sequence ? whole.content : std::string_view{};
  const auto first = take_value(fields).tag;
  const auto second = take_value(fields).tag;
  if (key.is_encrypted || (key.label.starts_with("ENCRYPTED") && first != der_value::integer)) {
    throw unusable{"is encrypted, which is not supported; decrypt it with `openssl pkey`"};
  }
  // Each format starts with its version, and they differ in what follows.
  if (first == der_value::integer && second == der_value::sequence) return {"PRIVATE KEY", key.bytes};
  if (first == der_value::integer && second == der_value::integer) return {"RSA PRIVATE KEY", key.bytes};
  if (first == der_value::integer && second == der_value::octet_string) return {"EC PRIVATE KEY", key.bytes};
  throw unusable{"is no key in PKCS #1, PKCS #8 or SEC 1; copy it again, or convert it with `openssl pkey`"};
}

/// The RSA modulus or the EC point that a private key carries, or nothing if it has neither.
inline std::string_view public_part(std::string_view key) noexcept {
  const auto after_version = [](std::string_view bytes) {
    auto fields = first_value(bytes).content;
    take_value(fields);
    return fields;
  };
  auto fields = after_version(key);
  if (first_value(fields).tag == der_value::sequence) {  // PKCS #8 wraps one of the other two.
    take_value(fields);
    const auto wrapped = first_value(fields).content;
    if (first_value(wrapped).tag != der_value::sequence) return {};
    fields = after_version(wrapped);
  }
  auto field = take_value(fields);
  if (field.tag == der_value::integer) return field.content;
  while (field.tag != 0 && field.tag != der_value::ec_public_key) field = take_value(fields);
  return first_value(field.content).content;
}

/// False only if the key is certainly not that of the first certificate. Both have passed the functions above.
inline bool may_be_a_pair(const std::string& certificate_text, const std::string& key_text) {
  // The first two bytes say how a point is written, and a compressed one has only its first half.
  constexpr std::size_t skipped = 2;
  constexpr std::size_t compared = 20;
  const auto key = private_key(key_text);
  const auto shown = public_part(key.bytes);
  if (shown.size() < skipped + compared) return true;
  const auto chain = find_blocks(certificate_text, "CERTIFICATE", "certificate");
  return chain.at(0).bytes.find(shown.substr(skipped, compared)) != std::string::npos;
}

}  // namespace tenure::detail::pem

// Credentials as users give them. Errors are `settings_error`s that name the setting and never show its value.
namespace tenure::detail {

inline constexpr std::size_t max_credential_file_bytes = std::size_t{4} << 20U;
inline constexpr std::size_t max_token_bytes = std::size_t{512} << 10U;

/// `subject` is what errors call the file.
inline std::string read_setting_file(const std::string& path, std::size_t limit, const std::string& subject) {
  std::string text;
  const int error = read_file(path, text, limit);
  if (error == 0) return text;
  if (error == EFBIG) throw settings_error{subject + " is past the limit of " + std::to_string(limit) + " bytes"};
  auto message = subject + " cannot be read: " + std::generic_category().message(error);
  if (error == ENOENT || error == ENOTDIR || error == EISDIR) message += "; correct the path, or put the file there";
  if (error == EACCES) message += "; let this process's user read it";
  throw settings_error{message};
}

/// `path` made independent of the working directory, which may change before a file is read again.
inline std::string absolute_path(const std::string& path) {
  std::error_code error;
  const auto absolute = std::filesystem::absolute(path, error);
  return error ? path : absolute.string();
}

/// False for a pipe, which gives its content only once, and may block whoever opens it again.
inline bool can_be_read_again(const std::string& path) {
  std::error_code ignored;
  return !std::filesystem::is_other(path, ignored);
}

constexpr std::string_view without_byte_order_mark(std::string_view text) noexcept {
  return text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text;
}

/// `text` without what editors add: a byte order mark, and blanks at either end.
inline std::string without_padding(std::string_view text) {
  return std::string{trimmed(without_byte_order_mark(text))};
}

/// How errors show the name of a file, after the setting. Someone who pastes a secret where its file's name belongs
/// must not find it in a log.
inline std::string shown_file_name(const std::string& given, const std::string& resolved) {
  const bool is_pasted = given.size() > 255 || given.find("-----") != std::string::npos || given.starts_with("LS0t") ||
                         given.starts_with("eyJ");
  return is_pasted ? ", which must be a file's name," : ' ' + in_quotes(resolved);
}

/// A token, some certificates or a key: given in place, or kept in a file that may be replaced while we run.
struct credential_source {
  enum class kind { token, certificates, key };

  kind holds = kind::token;
  std::string subject{};  ///< What errors call it: the setting, and the file if there is one.
  std::string file{};
  std::string value{};  ///< The last good one.
  std::size_t max_file_bytes = max_credential_file_bytes;

  [[nodiscard]] bool is_given() const noexcept { return !file.empty() || !value.empty(); }

  /// Keeps the old value if `text` is unusable, as a half-written file is.
  void assign(std::string_view text) {
    const auto content = without_padding(text);
    if (content.empty()) throw settings_error{subject + " is empty; fill it, or leave the setting out"};
    if (holds == kind::token) return assign_token(content);
    try {
      value = holds == kind::key ? pem::private_key(content).text() : pem::certificates(content);
    } catch (const pem::unusable& error) {
      throw settings_error{subject + ' ' + error.what()};
    }
  }

  /// Reads the file, if there is one.
  void reload() {
    if (file.empty() || (!value.empty() && !can_be_read_again(file))) return;
    assign(read_setting_file(file, max_file_bytes, subject));
  }

 private:
  void assign_token(const std::string& token) {
    if (token.size() > max_token_bytes) {
      throw settings_error{subject + " is past the limit of " + std::to_string(max_token_bytes) + " bytes"};
    }
    if (token.find('\0') != std::string::npos) {
      throw settings_error{subject + " is not UTF-8 text, and may be UTF-16; save it as UTF-8"};
    }
    if (!http::fits_header(token)) {
      throw settings_error{subject + " holds a line break or a control character; give the token alone, on one line"};
    }
    value = token;
  }
};

/// A client's certificate with its key. The two are taken together, since their files are replaced one at a time.
struct key_pair_source {
  credential_source certificate{credential_source::kind::certificates};
  credential_source key{credential_source::kind::key};

  void check_match() const {
    if (certificate.value.empty() || pem::may_be_a_pair(certificate.value, key.value)) return;
    throw settings_error{
        key.subject + " does not belong to " + certificate.subject +
        "; give the key that the certificate was issued for, with that certificate first in its chain"};
  }

  /// Keeps the old pair unless the new one is whole.
  void reload() {
    auto next = *this;
    next.certificate.reload();
    next.key.reload();
    next.check_match();
    *this = std::move(next);
  }
};

}  // namespace tenure::detail
