tenure_add_program(awkward-process SOURCES awkward_process.cpp)
tenure_add_test(core_tests SOURCES values.cpp safety.cpp stopping.cpp campaigning.cpp destruction.cpp
                manual_time.cpp own_policies.cpp processes.cpp watchdog.cpp
                LIBRARIES tenure_process PROGRAMS awkward-process LABELS threads)
