// An operator with a runnable under each kind of placement. Each writes a line when it starts.

#include <chrono>
#include <iostream>

#include <tenure/election/duration_text.hpp>
#include <tenure/kubernetes/operator_program.hpp>

int main(int argc, char** argv) {
  namespace k8s = tenure::kubernetes;
  const auto rename = [](tenure::manager_options& options, const k8s::cluster&) { options.identity = "broom"; };
  k8s::operator_program program{"sweeper", argc, argv, {.configure = rename}};
  program.allow({k8s::pods, {"list"}});
  const auto period = program.duration_flag("period", std::chrono::minutes{1}, "Between sweeps");
  const auto reporter = [period](const std::string& name) {
    return [name, period](const tenure::term& during) {
      std::cout << "every " + tenure::format_duration(period) + '\n';
      std::cout << name + " under " + during.lease() + '\n' << std::flush;
      during.wait();
    };
  };
  program.add_runnable("plain", reporter("plain"));
  program.add_runnable(program.text_flag("name", "apart", "Of the second runnable"), reporter("apart"),
                       {.lease = {"sweeping"}});
  if (program.switch_flag("sharded", false, "Adds a shard"))
    program.add_runnable("shard", reporter("shard"), {.shard = tenure::shards("part", 1).front()});
  return program.run();
}
