tenure_add_test(witness_tests SOURCES releasing.cpp watching.cpp LIBRARIES tenure_process LABELS threads)
target_link_options(witness_tests PRIVATE LINKER:--wrap=fsync LINKER:--wrap=pwrite LINKER:--wrap=flock)

tenure_add_test(witness_starvation_tests SOURCES starvation.cpp ../../support/shortage.cpp LIBRARIES tenure_process)
target_link_options(witness_starvation_tests PRIVATE $<TARGET_PROPERTY:starvation_tests,LINK_OPTIONS>)
set_source_files_properties(../../support/shortage.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

add_library(volume_type MODULE volume_type.cpp)
set_target_properties(volume_type PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin PREFIX "")
tenure_warn(volume_type)

tenure_add_test(witness_command_tests SOURCES command.cpp LIBRARIES tenure_process
                PROGRAMS contender tenure-cli volume_type)
