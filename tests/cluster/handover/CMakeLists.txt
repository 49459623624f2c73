tenure_add_test(handover_cluster_tests SOURCES stores.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster
                PROGRAMS contender tenure-cli LABELS cluster)
if(TARGET released-contender)
  target_sources(handover_cluster_tests PRIVATE released.cpp)
  add_dependencies(handover_cluster_tests released-contender)
endif()
