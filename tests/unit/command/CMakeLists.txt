tenure_add_program(unruly SOURCES unruly.cpp)
# It is the input, and joins its own first thread, which a sanitizer refuses.
target_compile_options(unruly PRIVATE -fno-sanitize=all)
target_link_options(unruly PRIVATE -fno-sanitize=all)

tenure_add_test(command_tests SOURCES run.cpp descendants.cpp servers.cpp handover.cpp cleanup.cpp scheduled.cpp
                LIBRARIES tenure_process PROGRAMS tenure-cli unruly)
tenure_add_test(command_parts_tests SOURCES parts.cpp LIBRARIES tenure_process_tree tenure_process PROGRAMS unruly)
