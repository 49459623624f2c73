tenure_add_test(fence_test
                SOURCES bound_client_test.cpp fence_test.cpp failure_test.cpp ledger_test.cpp manifests_test.cpp
                        starvation_test.cpp ../../support/shortage.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster tenure_http_proxy PROGRAMS contender tenure-cli
                LABELS cluster threads)
target_link_options(fence_test PRIVATE $<TARGET_PROPERTY:starvation_tests,LINK_OPTIONS>)
set_source_files_properties(../../support/shortage.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
