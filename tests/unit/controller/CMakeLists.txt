tenure_add_test(controller_test SOURCES queue.cpp fake.cpp caching.cpp selecting.cpp listing.cpp reconciling.cpp threads.cpp website.cpp
                stopping.cpp second_day.cpp
                LIBRARIES tenure_shortage tenure::kubernetes_compiled tenure_process LABELS threads)
target_include_directories(controller_test PRIVATE ${PROJECT_SOURCE_DIR}/examples)
