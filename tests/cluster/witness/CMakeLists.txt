tenure_add_test(witness_cluster_tests SOURCES cluster.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster
                PROGRAMS contender tenure-cli website-operator LABELS cluster)
if(TARGET released-contender)
  add_dependencies(witness_cluster_tests released-contender)
  target_compile_definitions(witness_cluster_tests PRIVATE TENURE_HAS_RELEASED_CONTENDER)
endif()
