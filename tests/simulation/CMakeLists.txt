# Optimised in every build type: what these runs prove grows with their speed.
tenure_add_program(simulate SOURCES main.cpp)
target_compile_options(simulate PRIVATE -O2)

add_test(NAME simulation_seeds COMMAND simulate seeds 100000)
add_test(NAME simulation_search_wide COMMAND simulate search 8 2)
add_test(NAME simulation_search_deep COMMAND simulate search 10 1)
set_tests_properties(simulation_seeds simulation_search_wide simulation_search_deep
                     PROPERTIES LABELS simulation TIMEOUT 900)

tenure_add_test(simulation_scenarios SOURCES scenarios.cpp)
