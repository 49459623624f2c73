tenure_add_test(listing_tests SOURCES library.cpp command.cpp etcd.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS tenure-cli LABELS cluster)
