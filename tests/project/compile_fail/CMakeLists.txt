tenure_add_rejection(bad_policies SOURCE policies.cpp FAULT BAD_POLICIES ONE_ERROR_EACH
                     MESSAGES "this Lock cannot be moved" "this Lock has no name" "this Lock has no name"
                              "this Lock cannot read" "this Lock cannot create" "this Lock cannot replace"
                              "watch would be ignored" "watch would be ignored" "watch would be ignored"
                              "this Clock does not declare itself steady.*use boot_clock"
                              "this Clock cannot be copied" "this Clock does not tell the time"
                              "this Clock cannot wake anyone" "does not say whether it releases"
                              "this Release policy cannot release" "does not say whether it waits"
                              "this Shutdown policy cannot wait"
                              "releasing without waiting would start the next leader.*use stop_and_wait, or let_expire")
tenure_add_rejection(bad_uses SOURCE policies.cpp FAULT BAD_USES ONE_ERROR_EACH
                     MESSAGES "stepping down would start a new term while the last still works"
                              "this Clock does not declare itself steady" "this Lock cannot read")
tenure_add_rejection(release_without_proof SOURCE policies.cpp FAULT RELEASE_WITHOUT_PROOF ONE_ERROR_EACH
                     MESSAGES "only with proof that its work has ended. pass std::move")
tenure_add_rejection(copied_or_forged_proof SOURCE policies.cpp FAULT COPIED_PROOF
                     MESSAGES "deleted[^\n]*work_ended" "(work_ended[^\n]*private|private[^\n]*work_ended)")
tenure_add_rejection(bad_timings SOURCE policies.cpp FAULT BAD_TIMINGS
                     MESSAGES "the lease duration must exceed the renew deadline" "must exceed 1.2 retry periods"
                              "lost work would have no time to end" "each period must be between 1ms and 24h"
                              "the timeout must be between 500ms and 1h")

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

tenure_add_rejection(bad_fields SOURCE descriptions.cpp FAULT BAD_FIELDS ONE_ERROR_EACH
                     MESSAGES "minimum and maximum are for numbers" "min_size and max_size are for strings"
                              "a pattern is for a string" "scale is for the integers" "no field inside a vector or a map"
                              "type is not supported" "type is not supported" "default is outside its bounds"
                              "lower bound is above its upper" "only what RE2 and ECMAScript share"
                              "name in JSON may hold only" "two fields have one name" "cannot look into raw JSON"
                              "a column shows one value")
tenure_add_rejection(bad_kinds SOURCE descriptions.cpp FAULT BAD_KINDS ONE_ERROR_EACH
                     MESSAGES "API version must be like example.com/v1" "kind must be one word in UpperCamelCase"
                              "must be structs that TENURE_FIELDS describes" "may follow the status"
                              "a plural or a short name must be" "scale needs one integer in the spec and one in the status"
                              "no field of the status can be required" "conditions must be kubernetes::conditions")
