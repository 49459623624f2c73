// Five contenders, three with a witness, and a stock kube-scheduler compete for one Lease on a real control plane.
// The contenders write to a ConfigMap through the fence.
// Meanwhile three replicas of the example operator suffer faults of their own on that server, and must act on edits.
// Exits with 1 if the recorded history breaks a rule, and then leaves the processes' logs in chaos-<seed>/.

#include <algorithm>
#include <cstdint>
#include <exception>
#include <fstream>
#include <future>
#include <iostream>
#include <map>
#include <random>
#include <stdexcept>
#include <stop_token>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include <tenure/election/outcome.hpp>

#include "checker.hpp"
#include "common/election_flags.hpp"
#include "convergence.hpp"
#include "director.hpp"
#include "operator_director.hpp"
#include "timeline.hpp"
#include "write_log.hpp"

namespace chaos {
namespace {

std::string spread_of(std::vector<moment> gaps) {
  if (gaps.empty()) return "none";
  std::ranges::sort(gaps);
  return std::to_string(gaps.size()) + ", median " + text_of(gaps[gaps.size() / 2]) + ", longest " +
         text_of(gaps.back());
}

template <class Items, class Name>
std::string tally(const Items& items, Name name) {
  std::map<std::string, int> counts;
  for (const auto& item : items) ++counts[name(item)];
  std::string text = std::to_string(items.size());
  for (const auto& [what, count] : counts) text += "; " + what + ": " + std::to_string(count);
  return text;
}

/// From each cut of a node until the next term elsewhere, where that began during the cut.
std::vector<moment> gaps_after_dead_nodes(const history& run) {
  std::vector<moment> gaps;
  for (const auto& cut : run.faults) {
    if (cut.kind != fault_kind::dead_node) continue;
    const auto next = std::ranges::upper_bound(run.terms, cut.from, {}, &term::start);
    if (next != run.terms.end() && next->start < cut.to) gaps.push_back(next->start - cut.from);
  }
  return gaps;
}

void report(const history& run, const verdict& judged) {
  std::cout << "\nLength      " << text_of(run.length);
  std::cout << "\nFaults      " << tally(run.faults, [](const fault& one) { return name_of(one.kind); });
  std::cout << "\nTerms       " << tally(run.terms, [](const term& one) { return name_of(one.who); });
  std::cout << "\nExits       " << tally(run.exits, [](const auto& one) { return "code " + std::to_string(one.code); });
  std::cout << "\nHandovers   " << spread_of(judged.handovers);
  std::cout << "\nWitnessed   " << spread_of(judged.witnessed) << "; releases by witnesses: " << run.witness_releases;
  std::cout << "\nDead nodes  " << spread_of(gaps_after_dead_nodes(run));
  std::cout << "\nRecoveries  " << spread_of(judged.recoveries);
  std::cout << "\nPaddings    "
            << tally(run.paddings, [](const padding& one) { return std::to_string(one.size) + " bytes"; }) << '\n';
}

void report(const operator_history& run, const convergence& judged) {
  std::cout << "\nOperators   " << text_of(run.length);
  std::cout << "\nFaults      " << tally(run.faults, [](const fault& one) { return name_of(one.kind); });
  std::cout << "\nExits       " << tally(run.exits, [](const auto& one) { return "code " + std::to_string(one.code); });
  std::cout << "\nEdits       " << run.edits.size();
  std::cout << "\nConverged   " << spread_of(judged.times);
  std::cout << "\nUndisturbed " << spread_of(judged.undisturbed_times) << "\n\n";
}

void report_findings(const verdict& judged) {
  for (const auto& one : judged.excused) std::cout << "Excused at " << text_of(one.at) << ": " << one.text << '\n';
  for (const auto& one : judged.violations) std::cout << "VIOLATION at " << text_of(one.at) << ": " << one.text << '\n';
}

bool passes(moment length, std::uint64_t seed, const std::string& svg_file) {
  std::cout << "Seed " << seed << '\n';
  support::enter_own_network();
  support::control_plane cluster;
  const auto home = install_operator(cluster);
  fleet competing{cluster, set_up_fenced_writers(cluster)};
  const auto now = [&competing] { return competing.now(); };
  write_log writes{cluster, now};
  operator_replicas replicas{cluster, home, now};
  websites sites{cluster, home, now};

  // Side by side, since both mostly wait. So the operator also suffers the faults of the servers.
  std::packaged_task operate{
      [&](const std::stop_token& stop) { return operator_director{replicas, sites, now, seed + 1}.run(stop); }};
  auto operator_result = operate.get_future();
  std::jthread operating{std::move(operate)};
  const auto run = director{cluster, competing, seed}.run(length);
  operating.request_stop();
  const auto operated = operator_result.get();

  auto judged = checker::judge(run);
  if (run.paddings.empty()) judged.violations.push_back({run.length, "the Lease was never padded"});
  if (std::ranges::count(run.terms, scheduler_lane, &term::who) == 0) {
    judged.violations.push_back({run.length, "the scheduler never led, or its log has changed"});
  }
  if (run.witness_releases == 0) judged.violations.push_back({run.length, "no witness ever released a term"});
  if (std::ranges::count(run.requests, tenure::exit_codes::ok, &handover_request::code) == 0) {
    judged.violations.push_back({run.length, "no planned handover ever succeeded"});
  }
  const auto written = writes.finish();
  const auto writing_terms = written.empty() ? 0 : written.back().counts.size();
  for (const auto& late : late_writes(written)) judged.violations.push_back(late);
  if (writing_terms < 2) judged.violations.push_back({run.length, "fewer than two terms ever wrote"});
  const auto converged = judge_convergence(operated, run.faults);
  for (const auto& one : converged.violations) judged.violations.push_back(one);
  report(run, judged);
  std::cout << "Writes      " << written.size() << " seen, by " << writing_terms << " terms\n";
  report(operated, converged);
  report_findings(judged);

  const auto summary = "Seed " + std::to_string(seed) + ": " + std::to_string(run.terms.size()) + " terms, " +
                       std::to_string(run.faults.size() + operated.faults.size()) + " faults, " +
                       std::to_string(operated.edits.size()) + " edits, " + std::to_string(judged.violations.size()) +
                       " violations";
  std::cout << summary << '\n';
  if (!judged.violations.empty()) {
    competing.save_logs("chaos-" + std::to_string(seed));
    replicas.save_logs("chaos-" + std::to_string(seed));
  }
  if (!svg_file.empty() && !(std::ofstream{svg_file} << timeline::draw(run, judged, summary, operated) << std::flush)) {
    throw std::runtime_error{"cannot write " + svg_file};
  }
  return judged.violations.empty();
}

}  // namespace
}  // namespace chaos

int main(int argc, char** argv) {
  CLI::App app{"Checks an election and a controller on a real control plane, under faults of processes and networks"};
  tenure::duration length = std::chrono::minutes{1};
  std::uint64_t seed = std::random_device{}();
  std::string svg_file;
  common::add_duration(app, "--duration", length, "Default: 1m. The run lasts until each fault has been tried");
  app.add_option("--seed", seed, "Chooses the faults. Default: random");
  app.add_option("--svg", svg_file, "Draw the history here")->type_name("FILE");
  try {
    app.parse(argc, argv);
    return chaos::passes(length, seed, svg_file) ? tenure::exit_codes::ok : tenure::exit_codes::failed;
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? tenure::exit_codes::ok : tenure::exit_codes::usage;
  } catch (const std::exception& error) {
    std::cerr << "chaos: " << error.what() << '\n';
    return tenure::exit_codes::failed;
  }
}
