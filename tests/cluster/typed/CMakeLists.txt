tenure_add_test(typed_cluster_test SOURCES schemas.cpp database.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster
                PROGRAMS database-operator LABELS cluster)
