tenure_add_test(routing_simulation_tests SOURCES planner.cpp simulation.cpp LABELS simulation)
