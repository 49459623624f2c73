// The small value types, and their text.

#include <tenure/detail/os/process.hpp>
#include <tenure/election/timestamp.hpp>
#include <tenure/resume/detail/format.hpp>

#include "support/scratch.hpp"
#include "unit/core/rig.hpp"

using namespace rig;

TEST_CASE("durations are read and written as Go does") {
  STATIC_REQUIRE(tenure::parse_duration("1m30s") == 90s);
  const auto [text, value] = GENERATE(table<std::string, tenure::duration>({{"0s", 0s},
                                                                            {"500ms", 500ms},
                                                                            {"1.5s", 1500ms},
                                                                            {"1m30s", 90s},
                                                                            {"2h0m0.000000001s", 2h + 1ns},
                                                                            {"-7us", -7us}}));
  CHECK(tenure::parse_duration(text) == value);
  CHECK(tenure::format_duration(value) == text);
  CHECK(tenure::parse_duration(".25h") == 15min);
  CHECK(tenure::parse_duration(tenure::format_duration(tenure::unbounded)) == tenure::unbounded);
  for (const auto* bad :
       {"", "15", "s", ".s", "1 s", "1d", "1s2", "--1s", "1e3s", "2562048h", "9223372036854775808ns"}) {
    CHECK_FALSE(tenure::parse_duration(bad));
  }
}

TEST_CASE("timestamps are written with six digits, and read in any zone") {
  using tenure::parse_timestamp;
  const auto time = parse_timestamp("2026-01-02T05:04:05.123456789+02:00");
  CHECK(tenure::format_timestamp(time.value()) == "2026-01-02T03:04:05.123456Z");
  CHECK(parse_timestamp("1970-01-01T00:00:01Z") == tenure::wall_time{1s});
  for (const auto* bad :
       {"", "2026-02-30T00:00:00Z", "2026-01-02T03:04:60Z", "2026-01-02T03:04:05", "2026-01-02T03:04:05.Z"}) {
    CHECK_FALSE(parse_timestamp(bad));
  }
}

TEST_CASE("versions of any width are ordered by value") {
  std::optional<tenure::store_version> last;
  for (const auto* text :
       {"9", "10", "18446744073709551615", "18446744073709551616", "99999999999999999999", "100000000000000000000"}) {
    const auto version = tenure::store_version::parse(text);
    CHECK(version.value().to_string() == text);
    CHECK(version > last);
    last = version;
  }
  for (const auto* bad : {"", "01", "-1", "1a", " 1"}) CHECK_FALSE(tenure::store_version::parse(bad));
}

TEST_CASE("a mark keeps any holder's name") {
  const tenure::term_mark mark{tenure::mark_state::released, 81, 3, 15s, "a b holder=\n"};
  CHECK(to_string(mark) == "v1 released nonce=81 transitions=3 duration=15 holder=a b holder=\n");
  CHECK(tenure::parse_mark(to_string(mark)) == mark);
  CHECK_FALSE(tenure::parse_mark("v1 held nonce=81 transitions=-3 duration=15 holder=a"));
  CHECK_FALSE(tenure::parse_mark("v2 held nonce=81 transitions=3 duration=15 holder=a"));
}

TEST_CASE("timings are chosen by preset, or scale with the lease duration") {
  CHECK(tenure::resolve({}) == tenure::timings{15s, 10s, 2s});
  CHECK(tenure::resolve({.preset = "tolerant"}) == tenure::timings{137s, 107s, 26s});
  CHECK(tenure::resolve({.preset = "single-node", .retry_period = 5s}) == tenure::timings{270s, 240s, 5s});
  CHECK(tenure::resolve({.lease_duration = 30s}) == tenure::timings{30s, 20s, 4s});
  for (auto lease = 1200ms; lease < 10s; lease += 100ms) CHECK_NOTHROW(tenure::resolve({.lease_duration = lease}));
  CHECK_THROWS_WITH(tenure::resolve({.lease_duration = 500ms}), support::contains("lease duration (500ms)"));
  CHECK_THROWS_WITH(tenure::resolve({.preset = "fast"}), support::contains("\"fast\""));
  CHECK(to_string(tolerances_of(tenure::presets::standard)) ==
        "rides out an API outage of 5.33s, requests that take 4.5s and 4% clock drift, and gives work 4.1s to end "
        "after a loss");
}

TEST_CASE("a log line stays one line of plain text") {
  const tenure::event happened{.kind = event_kind::warning, .message = "a\n\x1b[2J\xC2\x9B\xFF é", .lease = "x"};
  CHECK(to_string(happened) == R"(tenure x warning: a\x0a\x1b[2J\xc2\x9b\xff é)");
}

TEST_CASE("the default identity is the host's name and a fresh UUID") {
  const auto identity = tenure::default_identity();
  CHECK(identity.starts_with(tenure::detail::host_name() + '_'));
  CHECK(identity.size() == tenure::detail::host_name().size() + 37);
  CHECK(identity != tenure::default_identity());
}

TEST_CASE("the stored sample of a resume file opens, and no damaged one does") {
  const auto text = support::read_file(TENURE_SOURCE_DIR "/tests/formats/resume-v1.txt");
  const tenure::detail::resume_notes expected{"device=254:0 inode=131 born=1767323045.123456789",
                                              {{"default/my-operator", {81, tenure::wall_time{1767323045123456us}}}}};
  CHECK(tenure::detail::parse_resume_notes(text) == expected);
  CHECK(tenure::detail::format_resume_notes(expected) == text);
  for (std::size_t i = 0; i < text.size(); ++i) {
    auto damaged = text;
    ++damaged[i];
    REQUIRE_FALSE(tenure::detail::parse_resume_notes(damaged));
    REQUIRE_FALSE(tenure::detail::parse_resume_notes(text.substr(0, i)));
  }
}

TEST_CASE("durations in messages are rounded for people") {
  using tenure::format_rounded;
  CHECK(format_rounded(tenure::duration{8s} / 3) == "2.67s");
  CHECK(format_rounded(-tenure::duration{8s} / 3) == "-2.67s");
  CHECK(format_rounded(23'456ms) == "23.5s");
  CHECK(format_rounded(999'600us) == "1s");
  CHECK(format_rounded(453'333'333ns) == "453ms");
  CHECK(format_rounded(71'499ms) == "1m11s");
  CHECK(format_rounded(999ns) == "999ns");
  CHECK(format_rounded(0s) == "0s");
  CHECK(format_rounded(tenure::unbounded) == "2562047h47m16s");
  CHECK(format_rounded(tenure::duration::min()) == "-2562047h47m16s");
  CHECK(tenure::format_duration(tenure::duration{8s} / 3) == "2.666666666s");
}
