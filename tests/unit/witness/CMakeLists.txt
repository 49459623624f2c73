tenure_add_test(witness_tests SOURCES releasing.cpp watching.cpp LIBRARIES tenure_process LABELS threads)
target_link_options(witness_tests PRIVATE LINKER:--wrap=fsync LINKER:--wrap=pwrite LINKER:--wrap=flock)

tenure_add_test(witness_starvation_tests SOURCES starvation.cpp LIBRARIES tenure_shortage tenure_process)

add_library(volume_type MODULE volume_type.cpp)
set_target_properties(volume_type PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin PREFIX "")
tenure_warn(volume_type)

tenure_add_test(witness_command_tests SOURCES command.cpp LIBRARIES tenure_process
                PROGRAMS contender tenure-cli volume_type)
