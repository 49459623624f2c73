find_package(range-v3 REQUIRED)

tenure_add_test(spread_simulation_tests SOURCES simulation.cpp LIBRARIES range-v3::range-v3)
