# Optimised in every build type: what these runs prove grows with their speed.
# The state machine's bodies are units of their own, so that a mutant of one does not recompile the simulator.
tenure_add_program(simulate SOURCES main.cpp HEADER_ONLY)
file(GLOB bodies CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include
     ${PROJECT_SOURCE_DIR}/include/tenure/election/detail/*.ipp ${PROJECT_SOURCE_DIR}/include/tenure/steps/detail/*.ipp
     ${PROJECT_SOURCE_DIR}/include/tenure/detail/handover/*.ipp)
foreach(body IN LISTS bodies)
  file(CONFIGURE OUTPUT ${body}.cpp CONTENT "#include <${body}>\n")
  target_sources(simulate PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/${body}.cpp)
endforeach()
target_compile_definitions(simulate PRIVATE TENURE_SEPARATE_COMPILATION)
target_compile_options(simulate PRIVATE -O2)

set(seeds 100000)
set(wide 8)
set(deep 10)
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)  # Five times slower, and there to find memory errors.
  set(seeds 10000)
  set(wide 6)
  set(deep 7)
endif()
add_test(NAME simulation_seeds COMMAND simulate seeds ${seeds})
add_test(NAME simulation_search_wide COMMAND simulate search ${wide} 2)
add_test(NAME simulation_search_deep COMMAND simulate search ${deep} 1)
set_tests_properties(simulation_seeds simulation_search_wide simulation_search_deep
                     PROPERTIES LABELS simulation TIMEOUT 900)

tenure_add_test(simulation_scenarios SOURCES scenarios.cpp excuses.cpp witness_scenarios.cpp handover_scenarios.cpp
                heartbeat_scenarios.cpp)

tenure_add_folders()
