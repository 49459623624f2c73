// How a cache is filled, against scripted replies.

#include <fstream>
#include <string>

#include <tenure/kubernetes/detail/cache/informer.hpp>
#include <tenure/kubernetes/detail/client/reflector.hpp>

#include "support/scratch.hpp"
#include "widgets.hpp"

namespace widgets {
namespace {

struct filling {
  filling() { store.start(); }

  /// The query of the next request, which is then answered.
  std::string answer(const std::string& bytes, int status = 200) {
    const auto request = decides.begin({});
    if (!bytes.empty()) decides.take(bytes);
    decides.end(status == 200 ? k8s::response{.status = 200} : reply_to(request, status, {}));
    std::string asked{request.verb};
    for (const auto& [name, value] : request.query) asked.append(" ").append(name).append("=").append(value);
    return asked;
  }

  static std::string pod(const std::string& name, const std::string& more = {}) {
    return R"({"metadata":{"name":")" + name + R"(","resourceVersion":"3"})" + more + '}';
  }

  static std::string list(const std::string& metadata, const std::string& items = {}) {
    return R"({"kind":"PodList","apiVersion":"v1","metadata":{)" + metadata + R"(},"items":[)" + items + "]}";
  }

  static std::string event(const std::string& type, const std::string& object) {
    return R"({"type":")" + type + R"(","object":)" + object + "}\n";
  }

  [[nodiscard]] texts keys() const {
    texts found;
    for (const auto& each : store.read([](const auto& all) { return all.range(""); })) found.push_back(each->key);
    return found;
  }

  const std::string no_streaming = event("ERROR", R"({"code":500,"message":"RequestWatchProgress is disabled"})");
  const std::string many_left = list(R"("resourceVersion":"9","continue":"c","remainingItemCount":9000)", pod("a"));
  journal log;
  tenure::detail::kube::informer store{k8s::resource{"v1", "pods"}, {log.observer(), [] {}}};
  tenure::detail::kube::reflector decides{store.kind(), {}, store, true};
};

std::string zeros(std::size_t count) {
  std::string text(2 * count - 1, ',');
  for (std::size_t at = 0; at < text.size(); at += 2) text[at] = '0';
  return text;
}

long peak_kibibytes() {
  const auto status = support::read_file("/proc/self/status");
  return std::stol(status.substr(status.find("VmHWM:") + 6));
}

}  // namespace

TEST_CASE_METHOD(filling, "a streaming list fills the cache only once its last bookmark has come") {
  const auto end =
      event("BOOKMARK", R"({"metadata":{"resourceVersion":"9","annotations":{"k8s.io/initial-events-end":"true"}}})");
  const auto start = event("ADDED", pod("a")) + event("BOOKMARK", R"({"metadata":{"resourceVersion":"4"}})");
  SECTION("it comes") {
    CHECK(answer(start + event("ADDED", pod("b")) + end) ==
          "watch allowWatchBookmarks=true resourceVersionMatch=NotOlderThan sendInitialEvents=true");
    CHECK(keys() == texts{"a", "b"});
    CHECK(answer("") == "watch allowWatchBookmarks=true resourceVersion=9");
  }
  SECTION("it does not, or an object goes first") {
    answer(start + GENERATE_COPY(std::string{}, event("DELETED", pod("a")) + end));
    CHECK_FALSE(store.is_filled());
    CHECK(answer(list(R"("resourceVersion":"9")")) == "list limit=1");
    CHECK(answer(list(R"("resourceVersion":"9")", pod("b"))) == "list limit=500");
    CHECK(keys() == texts{"b"});
  }
  CHECK(log.take().empty());
}

TEST_CASE_METHOD(filling, "a large list comes from the watch cache only if that is as new as the store") {
  answer(no_streaming);
  answer(many_left);
  CHECK_THAT(answer(list(R"("resourceVersion":"8")")), contains("resourceVersion=0"));
  SECTION("it catches up") {
    answer(list(R"("resourceVersion":"9")"));
    CHECK(answer(list(R"("resourceVersion":"9")", pod("a"))) ==
          "list resourceVersion=9 resourceVersionMatch=NotOlderThan");
  }
  SECTION("it catches up, but the list reaches another server") {
    answer(list(R"("resourceVersion":"9")"));
    answer("", 504);
    CHECK(answer(list(R"("resourceVersion":"9")", pod("a"))) == "list limit=500");
  }
  SECTION("it stays behind") {
    for (int asked = 1; asked < 4; ++asked) answer(list(R"("resourceVersion":"8")"));
    CHECK(answer(list(R"("resourceVersion":"9","continue":"c")", pod("a"))) == "list limit=500");
    CHECK_FALSE(store.is_filled());
    CHECK(answer(list(R"("resourceVersion":"9")")) == "list continue=c limit=500");
  }
  CHECK(keys() == texts{"a"});
  CHECK(store.read([](const auto& all) { return all.find("a"); })->unpack()["kind"] == "Pod");
}

TEST_CASE_METHOD(filling, "a page that the server puts off is asked for again, and not the whole list") {
  answer(no_streaming);
  answer(list(R"("resourceVersion":"9")"));
  answer(list(R"("resourceVersion":"9","continue":"c")", pod("a")));
  auto throttled = reply_to(decides.begin({}), 429, {});
  throttled.error->retry_after = 1s;
  decides.end(throttled);
  CHECK(answer(list(R"("resourceVersion":"9")", pod("b"))) == "list continue=c limit=500");
  CHECK(keys() == texts{"a", "b"});
}

TEST_CASE_METHOD(filling, "after a restore from a backup, the watch cache is not believed") {
  answer(
      event("BOOKMARK", R"({"metadata":{"resourceVersion":"9","annotations":{"k8s.io/initial-events-end":"true"}}})"));
  answer("");
  CHECK_THAT(answer(list(R"("resourceVersion":"5")")), contains("tenure-version-probe"));
  CHECK(answer(list(R"("resourceVersion":"5")")) == "list limit=500");
}

TEST_CASE_METHOD(filling, "an event is taken however it is written, but not if it is cut off") {
  answer(
      event("BOOKMARK", R"({"metadata":{"resourceVersion":"2","annotations":{"k8s.io/initial-events-end":"true"}}})"));
  answer(event("ADDED", pod("a")) + event("MODIFIED", pod("b") + R"(,"more":{})") + R"({"object": )" + pod("c") +
         R"(, "type": "ADDED"})" + '\n' + R"({"type":"ADDED","object":)" + pod("d") + '\n');
  CHECK(keys() == texts{"a", "b", "c"});
  CHECK(log.has("a line of the watch is not a complete JSON object"));
}

TEST_CASE_METHOD(filling, "an outage does not drive a cache to the costly way of listing") {
  const auto first = answer("", GENERATE(401, 429));
  CHECK(answer("") == first);
}

TEST_CASE_METHOD(filling,
                 "a list that is cut off, or has an endless item, fills nothing, and one bad item costs no other") {
  answer(no_streaming);
  answer(list(R"("resourceVersion":"9")"));
  const auto whole = list(R"("resourceVersion":"9")",
                          pod("a", R"(,"deep":)" + std::string(300, '[') + std::string(300, ']')) + ',' + pod("b"));
  answer(whole.substr(0, whole.size() - 2));
  CHECK(log.has("not a complete JSON object"));
  answer(list(R"("resourceVersion":"9")"));
  static_cast<void>(decides.begin({}));
  std::size_t taken = 0;
  for (bool goes_on = decides.take(R"({"items":[{"a":")"); goes_on; ++taken)
    goes_on = decides.take(std::string(1U << 20U, 'x'));
  decides.end({.status = 200});
  CHECK(taken == 16);
  CHECK_THAT(decides.fault().value().message, contains("past the limit of 16777216 bytes"));
  CHECK_FALSE(store.is_filled());

  answer(list(R"("resourceVersion":"9")"));
  answer(whole);
  CHECK(keys() == texts{"a", "b"});
  CHECK(log.has(R"("a": the object is nested past the limit)"));
}

TEST_CASE("an object with too many values is refused before it takes much memory") {
  const auto text = filling::pod("a", R"(,"x":[)" + zeros(4'000'000) + ']');
  REQUIRE(std::ofstream{"/proc/self/clear_refs"} << 5 << std::flush);  // Resets the peak.
  const auto before = peak_kibibytes();
  tenure::detail::kube::stored_object stored;
  CHECK(decode_object(text, stored, false).value_or("") == "is past the limit of 4000000 values");
  CHECK(peak_kibibytes() - before < 32L * 1024);
}

TEST_CASE("a number that is too large for an integer does not lower the limit on values") {
  const auto text = filling::pod("a", R"(,"x":[100000000000000000000,)" + zeros(500'000) + ']');
  tenure::detail::kube::stored_object stored;
  CHECK(decode_object(text, stored, false).value_or("").empty());
  CHECK(stored.key == "a");
}

}  // namespace widgets
