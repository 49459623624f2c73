find_package(range-v3 REQUIRED)

tenure_add_test(handover_tests SOURCES electors.cpp managers.cpp LIBRARIES range-v3::range-v3 tenure_process
                LABELS threads)
