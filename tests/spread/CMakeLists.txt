find_package(range-v3 REQUIRED)

tenure_add_test(spread_simulation_tests SOURCES simulation.cpp LIBRARIES range-v3::range-v3)
tenure_add_test(spread_tests SOURCES spread.cpp LIBRARIES range-v3::range-v3 tenure_process LABELS threads)
tenure_add_test(spread_cluster_tests SOURCES cluster.cpp
                LIBRARIES tenure::kubernetes_compiled range-v3::range-v3 tenure_cluster PROGRAMS contender
                LABELS cluster threads)
