find_package(range-v3 REQUIRED)

tenure_add_test(spread_tests SOURCES spread.cpp LIBRARIES range-v3::range-v3 tenure_process LABELS threads)
