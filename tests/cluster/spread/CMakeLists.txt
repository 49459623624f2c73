find_package(range-v3 REQUIRED)

tenure_add_test(spread_cluster_tests SOURCES cluster.cpp
                LIBRARIES tenure::kubernetes_compiled range-v3::range-v3 tenure_cluster PROGRAMS contender
                LABELS cluster threads)
