#include <tenure/kubernetes/operator_program.hpp>

#include "website.hpp"

int main(int argc, char** argv) {
  tenure::kubernetes::operator_program program{
      "website-operator", argc, argv, {.about = "Keeps a Deployment and a ConfigMap for each Website."}};
  program.add<website::kind>(website::options, website::reconcile);
  return program.run();
}
