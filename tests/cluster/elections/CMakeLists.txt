add_library(stuck_resolver MODULE stuck_resolver.cpp)
set_target_properties(stuck_resolver PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin PREFIX "")
tenure_warn(stuck_resolver)

tenure_add_test(election_tests SOURCES contenders.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster
                PROGRAMS contender stuck_resolver tenure-cli LABELS cluster)
tenure_add_test(slow_store_tests SOURCES slow_store.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster
                PROGRAMS contender tenure-cli LABELS cluster)
