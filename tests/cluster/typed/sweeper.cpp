// An operator with a runnable under each kind of placement. Each writes a line when it starts.

#include <iostream>

#include <tenure/kubernetes/operator_program.hpp>

int main(int argc, char** argv) {
  namespace k8s = tenure::kubernetes;
  k8s::operator_program program{"sweeper", argc, argv};
  const auto reporter = [](const std::string& name) {
    return [name](const tenure::term& during) {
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
