tenure_add_program(chaos SOURCES main.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster tenure_program_flags)
target_compile_definitions(chaos PRIVATE TENURE_CONTENDER="$<TARGET_FILE:contender>"
                           TENURE_COMMAND="$<TARGET_FILE:tenure-cli>" TENURE_OPERATOR="$<TARGET_FILE:website-operator>")
add_dependencies(chaos contender tenure-cli website-operator)
add_test(NAME chaos COMMAND chaos --duration 45s --svg chaos.svg)
set_tests_properties(chaos PROPERTIES LABELS "cluster;chaos" SKIP_RETURN_CODE 77 TIMEOUT 900)

tenure_add_test(chaos_checker_tests SOURCES checker_test.cpp LIBRARIES tenure_process PROGRAMS fencing)
