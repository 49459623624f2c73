find_package(Boost CONFIG REQUIRED)

tenure_add_test(manager_test SOURCES stages.cpp faults.cpp stopping.cpp leases.cpp probes.cpp reentry.cpp settings.cpp
                LIBRARIES operator_serve tenure_cluster LABELS threads)

tenure_add_test(manager_cluster_test SOURCES cluster.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster Boost::headers
                PROGRAMS website-operator LABELS cluster)

tenure_add_rejection(bad_stop_plans SOURCE manager_misuse.cpp FAULT BAD_PLANS ONE_ERROR_EACH
                     MESSAGES "releases before leader work is waited for.*put plan::release after"
                              "first stops something that leader work depends on"
                              "omits a stage. add plan::stop<stage::leader>"
                              "omits a stage. add plan::stop<stage::tasks>"
                              "omits a stage. add plan::stop<stage::caches>"
                              "omits a stage. add plan::stop<stage::webhooks>"
                              "omits a stage. add plan::stop<stage::probes>"
                              "never ends its elections" "repeats a step" "something that is not a step"
                              "this Plan is not a stop plan")
tenure_add_rejection(bad_manager_parts SOURCE manager_misuse.cpp FAULT BAD_PARTS ONE_ERROR_EACH
                     MESSAGES "this is not a runnable" "need_leader_election would be ignored"
                              "leader_election_lease would be ignored" "first policy makes locks"
                              "this Lock cannot read" "this Lock cannot be moved" "this Clock cannot wake anyone"
                              "this Release policy cannot release" "does not say whether it waits"
                              "make them copyable" "releasing without waiting would start the next leader")
