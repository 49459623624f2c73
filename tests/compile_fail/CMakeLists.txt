tenure_add_rejection(release_without_wait SOURCE policies.cpp FAULT RELEASE_WITHOUT_WAIT
                     MESSAGES "releasing without waiting would start the next leader.*use stop_and_wait, or let_expire")
tenure_add_rejection(step_down_without_wait SOURCE policies.cpp FAULT STEP_DOWN_WITHOUT_WAIT
                     MESSAGES "stepping down would start a new term while the last still works")
tenure_add_rejection(release_without_proof SOURCE policies.cpp FAULT RELEASE_WITHOUT_PROOF
                     MESSAGES "only with proof that its work has ended. pass std::move")
tenure_add_rejection(copied_or_forged_proof SOURCE policies.cpp FAULT COPIED_PROOF
                     MESSAGES "deleted[^\n]*work_ended" "(work_ended[^\n]*private|private[^\n]*work_ended)")
tenure_add_rejection(unsteady_clock SOURCE policies.cpp FAULT UNSTEADY_CLOCK
                     MESSAGES "this Clock does not declare itself steady.*use boot_clock")
tenure_add_rejection(bad_timings SOURCE policies.cpp FAULT BAD_TIMINGS
                     MESSAGES "the lease duration must exceed the renew deadline" "must exceed 1.2 retry periods"
                              "lost work would have no time to end" "each period must be between 1ms and 24h")
tenure_add_rejection(empty_policies SOURCE policies.cpp FAULT EMPTY_POLICIES
                     MESSAGES "this Lock cannot be moved" "this Lock has no name" "this Lock cannot read"
                              "this Lock cannot create" "this Lock cannot replace" "this Clock cannot be copied"
                              "this Clock does not tell the time" "this Clock cannot wake anyone"
                              "does not say whether it releases" "does not say whether it waits")
tenure_add_rejection(half_policies SOURCE policies.cpp FAULT HALF_POLICIES
                     MESSAGES "watch would be ignored" "this Release policy cannot release"
                              "this Shutdown policy cannot wait")
