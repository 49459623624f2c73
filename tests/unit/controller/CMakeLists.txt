tenure_add_test(controller_test SOURCES queue.cpp fake.cpp caching.cpp reconciling.cpp threads.cpp website.cpp
                stopping.cpp ../../support/shortage.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_process LABELS threads)
target_include_directories(controller_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
target_link_options(controller_test PRIVATE $<TARGET_PROPERTY:starvation_tests,LINK_OPTIONS>)
set_source_files_properties(../../support/shortage.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
