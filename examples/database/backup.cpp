#include <string>

#include "reconcilers.hpp"

namespace shop {
namespace {

/// All that a Backup reads of its Database.
struct source {
  database_spec spec{};
  database_status status{};
};
TENURE_FIELDS(source, spec, status);

/// And of its Job.
struct job_status {
  k8s::timestamp completion_time{};
  k8s::conditions conditions{};
};
TENURE_FIELDS(job_status, completion_time, conditions);

struct job {
  job_status status{};
};
TENURE_FIELDS(job, status);

nlohmann::json job_for(const std::string& name, const backup_spec& wanted, const std::string& image) {
  nlohmann::json made{{"metadata", {{"name", name}}}, {"spec", {{"activeDeadlineSeconds", wanted.time_limit.count()}}}};
  auto& pod = made["spec"]["template"]["spec"] = {{"restartPolicy", "Never"}};
  pod["volumes"][0] = {{"name", "copies"}, {"persistentVolumeClaim", {{"claimName", wanted.claim}}}};
  auto& copier = pod["containers"][0] = {{"name", "copy"}, {"image", image}};
  copier["command"] = {"redis-cli", "-h", wanted.database, "--rdb", "/copies/" + name + ".rdb"};
  copier["env"][0] = password_variable("REDISCLI_AUTH", wanted.database);
  copier["volumeMounts"][0] = {{"name", "copies"}, {"mountPath", "/copies"}};
  return made;
}

}  // namespace

k8s::controller_options backup_options(const k8s::cache& cache) {
  return {.owns = {k8s::jobs}, .watches = {references(cache, backup::resource(), "database", database::resource())}};
}

void reconcile_backup(k8s::request_for<backup>& r, const tenure::counter& finished) {
  // A Backup is made once, also if somebody deletes its Job afterwards.
  const auto outcome = r.status.conditions.find("Complete");
  if (r.deleted() || r.being_deleted() || (outcome && outcome->status.has_value())) return;

  const auto& [home, name] = r.key;
  const auto copying = r.cache.get<job>(k8s::jobs.in(home), name);
  if (!copying) {
    const auto from = r.cache.get<source>(database::resource().in(home), r.spec.database);
    if (!from) throw k8s::lasting_error{"the Database " + r.spec.database + " does not exist"};
    const bool is_ready = from->status.conditions.find("Ready").value_or(k8s::condition{}).status == true;
    if (is_ready) r.ensure_once(k8s::jobs, job_for(name, r.spec, from->spec.image));
    r.status.conditions.set({"Complete", std::nullopt, is_ready ? "Copying" : "WaitingForDatabase"});
    return;
  }
  // This fails for a Job that is not ours, whose outcome says nothing of this Backup.
  r.ensure_once(k8s::jobs, job_for(name, r.spec, {}));
  for (const std::string ending : {"Complete", "Failed"}) {
    const auto ended = copying->status.conditions.find(ending);
    if (!ended || ended->status != true) continue;
    r.status.completed_at = copying->status.completion_time;
    r.status.conditions.set({"Complete", ending == "Complete", ending, ended->message});
    finished.add(1, {ending});
  }
}

}  // namespace shop
