#pragma once

#include <string>

#include <tenure/kubernetes/typed_controller.hpp>
#include <tenure/manager/metrics_registry.hpp>

#include "kinds.hpp"

namespace shop {

/// Each of these also gives `cache` the index that its mapping needs.
k8s::controller_options database_options(const k8s::cache& cache);
k8s::controller_options backup_options(const k8s::cache& cache);

void reconcile_database(k8s::request_for<database>& r);
void reconcile_backup(k8s::request_for<backup>& r, const tenure::counter& finished);

/// The variable that gives a container the password of a Database.
nlohmann::json password_variable(const std::string& name, const std::string& of_database);

/// A watch of `referenced`, which wakes those objects of `users` that name one in that field of their spec.
k8s::watched references(const k8s::cache& cache, const k8s::resource& users, const std::string& field,
                        const k8s::resource& referenced);

}  // namespace shop
