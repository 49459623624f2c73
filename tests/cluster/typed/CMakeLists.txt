tenure_add_program(sweeper SOURCES sweeper.cpp LIBRARIES tenure::kubernetes_compiled)
tenure_add_test(typed_cluster_test SOURCES schemas.cpp database.cpp runnables.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS database-operator sweeper LABELS cluster)
