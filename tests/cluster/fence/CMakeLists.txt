tenure_add_test(fence_test
                SOURCES bound_client_test.cpp fence_test.cpp failure_test.cpp ledger_test.cpp manifests_test.cpp
                        starvation_test.cpp
                LIBRARIES tenure_shortage tenure::kubernetes_compiled tenure_cluster PROGRAMS contender tenure-cli
                LABELS cluster threads)
