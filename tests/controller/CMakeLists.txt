tenure_add_test(controller_test SOURCES queue.cpp fake.cpp caching.cpp reconciling.cpp threads.cpp website.cpp
                stopping.cpp ../core/shortage.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_process LABELS threads)
target_include_directories(controller_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_options(controller_test PRIVATE $<TARGET_PROPERTY:starvation_tests,LINK_OPTIONS>)
set_source_files_properties(../core/shortage.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

tenure_add_test(controller_cluster_test SOURCES cluster.cpp programs.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS website-operator publisher LABELS cluster)
tenure_add_test(controller_link_test SOURCES bad_links.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster tenure_http_proxy LABELS cluster threads)
