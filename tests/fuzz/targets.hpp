#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cache_targets.hpp"
#include "config_targets.hpp"
#include "support/scratch.hpp"
#include "text_targets.hpp"
#include "wire_targets.hpp"

namespace fuzz {

struct target {
  std::string name;
  bool (*accepts)(std::string_view);
  std::vector<std::string> seeds;  ///< The first is one that it accepts. Inputs that once failed belong here.
};

inline std::vector<target> targets() {
  const auto sample = [](const std::string& name) {
    return support::read_file(TENURE_SOURCE_DIR "/tests/formats/" + name);
  };
  auto stored_lease = json::parse(sample("lease-v1.json"));
  stored_lease["metadata"].update(json::parse(
      R"({"uid":"u","resourceVersion":"42","labels":{"a":"\u00e9\n"},"finalizers":["a/b"],"managedFields":[{}]})"));
  stored_lease["spec"]["strategy"] = json::parse("[1.5,-2,null,true]");
  const auto lease_text = stored_lease.dump();
  auto annotated_lease = stored_lease;
  annotated_lease["metadata"].update(json::parse(sample("lease-v1-annotated.json"))["metadata"]);
  const std::string status =
      R"({"kind":"Status","message":"gone: secret-012345678","reason":"NotFound","details":{"kind":"leases"},"code":410})";
  const auto etcd_range = [](const std::string& value) {
    return R"({"header":{"revision":"9"},"kvs":[{"key":"aw==","mod_revision":"7","value":)" + value + "}]}";
  };
  const auto node = [](const std::string& name, const std::string& member, const std::string& votes) {
    return R"({"metadata":{"name":")" + name + R"(","labels":{"node-role.kubernetes.io/etcd":")" + member +
           R"("}},"status":{"conditions":[{"type":"Ready","status":"True"},{"type":"EtcdIsVoter","status":")" + votes +
           R"("}]}})";
  };
  const auto config = [](const std::string& cluster, const std::string& user) {
    return "apiVersion: v1\nkind: Config\ncurrent-context: c\n"
           "contexts:\n- &n {name: c, context: {cluster: c, user: c, namespace: n}}\n"
           "clusters:\n- <<: *n\n  cluster: {" +
           cluster + "}\nusers:\n- name: c\n  user: {" + user + "}\n";
  };
  // Only the outline of DER: an EC key whose point is 24 letters, and a certificate that holds them.
  const std::string point(24, 'p');
  const auto certificate = detail::pem::block{"CERTIFICATE", "\x30\x18" + point}.text();
  const auto key = detail::pem::block{"PRIVATE KEY", "\x30\x22\x02\x01\x01\x04\x01k\xA1\x1A\x03\x18" + point}.text();
  const auto encoded = [](const std::string& bytes) { return '"' + detail::to_base64(bytes) + '"'; };
  const std::string exec_version = "client.authentication.k8s.io/v1";
  const std::string https = "server: 'https://api.invalid:6443/p', ";

  return {
      {"duration", duration_text, {"1h2m3.5s", "-2562047h47m16.854775807s", "+.5us", "0", "1\xC2\xB5s20ns300ms"}},
      {"timestamp",
       timestamp,
       {"2028-02-29T23:59:59.123456789+05:30", "9999-12-31T23:59:59Z", "0000-01-01T00:00:00.1-23:59"}},
      {"version", version, {"18446744073709551615 18446744073709551616", "0 10"}},
      {"mark",
       mark,
       {"v1 held nonce=81 transitions=3 duration=15 holder=a b",
        "v1 released nonce=18446744073709551615 transitions=2147483647 duration=2147483647 holder="}},
      {"note", note, {"v1 nonce=81 text=http://a \xC3\xA9\n", "v1 nonce=80 text=" + std::string(4096, 'x')}},
      {"heartbeat_notice", heartbeat_notice, {"v1 nonce=81 turn=3 address=10.1.2.3:7946 deputy=db 2"}},
      {"heartbeat_datagram",
       heartbeat_datagram,
       {'\x11' + std::string(40, 'a') + "\x02id\x12" + std::string(41, '\0'), sample("heartbeat-datagram-v1.bin")}},
      {"shard_layout", shard_layout, {"v1 nonce=81 duration=15 layout=orders:16"}},
      {"handover",
       handover,
       {"v1 offered nonce=81 until=2026-01-02T03:04:22.000000Z to=a b",
        "v1 asked nonce=18446744073709551615 until=9999-12-31T23:59:59+01:00 to="}},
      {"quoting", quoting, {"a \"b\" \\x41\n\xE2\x80\xAE\xF0\x9F\x99\x82", "\xED\xA0\x80"}},
      {"lock_file",
       lock_file,
       {sample("lock-file-v1.txt"), "\xEF\xBB\xBF" + sample("etcd-value-v1.txt"), sample("lock-file-v1-annotated.txt"),
        sample("lock-file-v1-shards.txt"), sample("lock-file-v1-heartbeat.txt"), sample("lock-file-v1-dead.txt")}},
      {"resume_file",
       resume_file,
       {sample("resume-v1.txt"), sample("resume-v1-inherited.txt"), sample("resume-v1-writes.txt")}},
      {"lease", lease, {lease_text, annotated_lease.dump()}},
      {"watch_line",
       watch_line,
       {R"({"type":"MODIFIED","object":)" + lease_text + '}', R"({"type":"ERROR","object":)" + status + '}'}},
      {"list_page",
       list_page,
       {R"({"metadata":{},"items":[)" + lease_text + R"(,"a\\\",:]",[{}]]})",
        R"({"metadata":{},"items":[{"metadata":{"name":"a"},"data":"\ud83d"},)" + lease_text + "]}"}},
      {"cached_object",
       cached_object,
       {lease_text, R"({"metadata":{"managedFields":[1],"uid":"\u00e9\ud83d\ude42","uid":"a"},"a":[-0,-1,1.5e3,)"
                    R"(18446744073709551615,100000000000000000000,true,null,{"b":{},"":")" +
                        std::string(246, 'x') + R"("}]})"}},
      {"arriving_reply",
       arriving_reply,
       {R"({"kind":"PodList","items":[{"metadata":{"name":"a\\\",:]"}},)" + lease_text + R"(],"metadata":{}})",
        R"({"items":[{"metadata":{"name":"a"},"data":"\ud83d"}]})",
        R"({"type":"ADDED","object":{"metadata":{"name":"a"}}})"
        "\n"
        R"({"type":"ERROR","object":{"code":410}})"
        "\n"}},
      {"error_reply", error_reply, {status, R"({"error":{"message":"no leader"}})", "<html>Bad gateway</html>"}},
      {"etcd_reply",
       etcd_reply,
       {etcd_range(detail::etcd::bytes_text(sample("etcd-value-v1.txt"))), sample("etcd-value-v1.txt"),
        etcd_range("\"\xC3\xA9\"")}},
      {"etcd_session",
       etcd_session,
       {R"({"header":{"revision":"9"},"token":"a.1","result":{"events":[{"type":"DELETE"}]}})",
        R"({"header":{"revision":"9"},"token":"a.1","result":{"created":true,"canceled":true,"cancel_reason":"invalid auth token"}})",
        R"({"code":9,"message":"etcdserver: authentication is not enabled"})"}},
      {"member_lease", member_lease, {sample("member-lease-v1.json")}},
      {"ledger", ledger, {sample("fence-ledger-v1.json"), R"({"rules":[{},{"resourceNames":[1,"/2","a/b/x"]}]})"}},
      {"nodes",
       nodes,
       {R"({"items":[)" + node("a", "true", "True") + ',' + node("b", "no", "False") + "]}",
        R"({"metadata":{"continue":""},"items":[)" + node("b", "true", "True") + ',' + node("a", "true", "") + "]}",
        R"({"items":[{"metadata":{"name":"a","labels":{"node-role.kubernetes.io/etcd":"true"},"deletionTimestamp":null,
            "annotations":{"etcd.k3s.cattle.io/remove":"false"}},"status":{"conditions":[{"type":"Ready","status":"True"},
            {"type":"EtcdIsVoter","status":"True","reason":"r","message":"m","lastHeartbeatTime":"1970-01-01T00:01:00Z"}]}}]})"}},
      {"voter_state",
       voter_state,
       {R"({"version":1,"voters":["b","a"],"changed_at":"1970-01-01T00:00:00Z"})",
        R"({"version":1,"voters":[],"changed_at":null})"}},
      {"kubeconfig",
       kubeconfig,
       {config(https + "certificate-authority-data: " + encoded(certificate) + ", tls-server-name: n",
               "client-certificate-data: " + encoded(certificate) + ", client-key-data: " + encoded(key)),
        config(https + "insecure-skip-tls-verify: yes, proxy-url: 'socks5://u:p@proxy.invalid'",
               "token: t, tokenFile: token, as: u, as-groups: [g], as-user-extra: {k: [v]}"),
        config(https + "extensions: [{name: client.authentication.k8s.io/exec, extension: {a: 1}}]",
               "exec: {apiVersion: client.authentication.k8s.io/v1, interactiveMode: Never, command: never-run, "
               "args: [a], env: [{name: A, value: b}], provideClusterInfo: true}"),
        config("server: api.invalid", "username: u, password: p")}},
      {"pem",
       pem,
       {"text\r\n" + certificate + key,
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n\nMIIB\n-----END -----"}},
      {"base64", base64, {"YW Jj\r\nZA==", "=\xC3\xA9"}},
      {"plugin_reply",
       plugin_reply,
       {"apiVersion: " + exec_version + "\nstatus: {token: secret, expirationTimestamp: '2030-01-02T3:04:05,1Z'}",
        json{{"Kind", "ExecCredential"},
             {"apiVersion", exec_version},
             {"status", {{"clientCertificateData", certificate}, {"clientKeyData", key}}}}
            .dump()}},
      {"no_proxy",
       no_proxy,
       {"https://a.b.invalid:6443 x, *.B.invalid:6443", "192.0.2.1 192.0.2.0/24,[2001:db8::1]:80",
        "https://[2001:db8::1] 2001:db8::/32", "name .name"}},
  };
}

}  // namespace fuzz
