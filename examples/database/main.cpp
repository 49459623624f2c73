#include <tenure/kubernetes/operator_program.hpp>

#include "reconcilers.hpp"

int main(int argc, char** argv) {
  namespace k8s = tenure::kubernetes;
  k8s::operator_program program{"database-operator", argc, argv, {.about = "Runs Redis servers, and backs them up."}};
  auto databases = shop::database_options(program.cache());
  databases.workers = program.number_flag("workers", 4, "How many Databases are reconciled at once");
  const auto finished = program.metrics().counter("database_backups_total", "Backups that have ended.", {"outcome"});

  program.add<shop::database>(databases, shop::reconcile_database);
  program.add<shop::backup>(shop::backup_options(program.cache()),
                            [=](k8s::request_for<shop::backup>& r) { shop::reconcile_backup(r, finished); });
  return program.run();
}
