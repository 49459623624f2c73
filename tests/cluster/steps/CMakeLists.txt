tenure_add_test(command_cluster_tests SOURCES deleted.cpp lease_verbs.cpp slow_plugin.cpp voters.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS tenure-cli role-controller LABELS cluster)
