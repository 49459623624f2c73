#pragma once

#include <algorithm>
#include <functional>
#include <map>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <nlohmann/json.hpp>

#include "convergence.hpp"
#include "support/fixture/control_plane.hpp"

namespace chaos {

/// Edits Websites, and notes when their ConfigMaps follow. It polls, past every proxy and without the library's client,
/// so that a fault in the library's watches cannot hide or feign a delay.
///
/// A page must need no escaping in JSON. Edit a site only when its last edit has shown.
class websites {
 public:
  websites(const support::control_plane& cluster, const std::string& home, std::function<moment()> now)
      : cluster_{cluster},
        sites_path_{"/apis/example.com/v1/namespaces/" + home + "/websites"},
        maps_path_{"/api/v1/namespaces/" + home + "/configmaps"},
        now_{std::move(now)} {}

  /// Creates the Website if it is new.
  void set_page(const std::string& site, const std::string& page) {
    nlohmann::json object{{"apiVersion", "example.com/v1"}, {"kind", "Website"}};
    object["metadata"]["name"] = site;
    object["spec"]["html"] = page;
    if (pages_.contains(site)) {
      write("PATCH", sites_path_ + '/' + site, object);
    } else {
      write("POST", sites_path_, object);
    }
    pages_[site] = page;
    edits_.push_back({site, edit_kind::website, page.size(), now_(), now_()});
  }

  void overwrite_config_map(const std::string& site, const std::string& page) {
    nlohmann::json patch;
    patch["data"]["index.html"] = page;
    write("PATCH", map_path(site), patch);
    edits_.push_back({site, edit_kind::config_map, page.size(), now_(), now_()});
  }

  /// Call it often. It looks less often the longer an edit waits, since a look can cost the server a megabyte.
  void look() {
    for (auto& one : edits_) {
      if (one.shown || now_() - one.until < std::min<moment>((one.until - one.made) / 4, 500ms)) continue;
      one.shown = is_right(one.site);
      one.until = now_();
    }
  }

  [[nodiscard]] bool all_shown() const { return std::ranges::all_of(edits_, &edit::shown); }

  /// Reads every ConfigMap afresh, since a late write may have undone an edit that had shown.
  [[nodiscard]] std::vector<std::string> wrong_sites() const {
    std::vector<std::string> wrong;
    for (const auto& [site, page] : pages_) {
      if (!is_right(site)) wrong.push_back(site);
    }
    return wrong;
  }

  [[nodiscard]] const std::vector<edit>& edits() const { return edits_; }

 private:
  [[nodiscard]] std::string map_path(const std::string& site) const { return maps_path_ + '/' + site + "-html"; }

  /// Searches the text, since decoding large replies would take the processor from those under test.
  [[nodiscard]] bool is_right(const std::string& site) const {
    const auto reply = cluster_.request("GET", map_path(site));
    return reply.ok() && reply.body.find(R"("index.html":")" + pages_.at(site) + '"') != std::string::npos;
  }

  /// Tries again while the server is down. A creation that conflicts was stored by a try whose reply was lost.
  void write(const std::string& method, const std::string& path, const nlohmann::json& object) const {
    const auto body = object.dump();
    support::http_reply reply;
    const auto is_stored = [&] {
      reply = cluster_.request(method, path, body);
      return reply.ok() || (method == "POST" && reply.status == 409);
    };
    if (!support::eventually(is_stored)) throw std::runtime_error{"cannot write " + path + ": " + reply.body};
  }

  const support::control_plane& cluster_;
  std::string sites_path_;
  std::string maps_path_;
  std::function<moment()> now_;
  std::map<std::string, std::string> pages_;
  std::vector<edit> edits_;
};

}  // namespace chaos
