tenure_add_test(controller_cluster_test SOURCES cluster.cpp filling.cpp programs.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS website-operator publisher LABELS cluster)
tenure_add_test(controller_link_test SOURCES bad_links.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster LABELS cluster threads)
tenure_add_test(reconciler_cluster_test SOURCES second_day.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster LABELS cluster)
