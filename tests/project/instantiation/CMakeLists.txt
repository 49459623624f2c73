add_library(declaring_unit OBJECT declaring.cpp)
target_link_libraries(declaring_unit PRIVATE tenure::tenure)
target_compile_options(declaring_unit PRIVATE -O2)  # Only then would inline members be compiled here too.
tenure_warn(declaring_unit)
set_target_properties(declaring_unit PROPERTIES UNITY_BUILD OFF)

tenure_add_program(instantiated-once SOURCES instantiating.cpp LIBRARIES declaring_unit HEADER_ONLY)
add_test(NAME extern_elector_runs COMMAND instantiated-once)

add_test(NAME extern_elector_has_no_code COMMAND ${CMAKE_NM} --demangle $<TARGET_OBJECTS:declaring_unit>)
set_tests_properties(extern_elector_has_no_code PROPERTIES
                     PASS_REGULAR_EXPRESSION " U tenure::elector<" FAIL_REGULAR_EXPRESSION "tenure::detail::(machine|bound_election)")
