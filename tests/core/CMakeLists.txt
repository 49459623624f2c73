tenure_add_program(awkward-process SOURCES awkward_process.cpp)
tenure_add_test(core_tests SOURCES values.cpp safety.cpp lifecycle.cpp processes.cpp
                LIBRARIES tenure_process PROGRAMS awkward-process LABELS threads)
# The elector is instantiated once, not once in each file.
set_target_properties(core_tests PROPERTIES UNITY_BUILD ON)
