find_package(Boost CONFIG REQUIRED)

tenure_add_test(manager_cluster_test SOURCES cluster.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster Boost::headers
                PROGRAMS website-operator LABELS cluster)
