# Optimised in every build type: what these runs prove grows with their speed.
tenure_add_program(simulate SOURCES main.cpp)
target_compile_options(simulate PRIVATE -O2)

add_test(NAME simulation_seeds COMMAND simulate seeds 30000)
add_test(NAME simulation_search COMMAND simulate search 9)
set_tests_properties(simulation_seeds simulation_search PROPERTIES TIMEOUT 900)
