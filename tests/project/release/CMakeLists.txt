# Guards the promises to users against the last release itself, which is taken from git history.
# Other folders run its program as `released-contender`, if that target exists.

set(commit 9a6055d)
# That release's samples which docs/upgrading.md says to change, each as PAGE:LINE of its opening fence there.
set(changed_samples)

set(released ${CMAKE_CURRENT_BINARY_DIR}/${commit})
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  return()  # The plain build covers it.
endif()

if(NOT EXISTS ${released}/README.md)
  execute_process(COMMAND git -C ${PROJECT_SOURCE_DIR} archive --output ${released}.tar ${commit}
                          README.md docs examples/common include tests/contender
                  RESULT_VARIABLE status ERROR_QUIET)
  if(NOT status EQUAL 0)
    add_test(NAME release COMMAND sh -c "echo 'skipped: this checkout lacks the commit ${commit}'
                                         [ \"$CI\" = true ] && exit 1 || exit 77")
    set_tests_properties(release PROPERTIES LABELS release SKIP_RETURN_CODE 77)
    return()
  endif()
  file(ARCHIVE_EXTRACT INPUT ${released}.tar DESTINATION ${released})
endif()

add_library(released_tenure INTERFACE)
target_include_directories(released_tenure SYSTEM INTERFACE ${released}/include ${released}/examples)
target_link_libraries(released_tenure INTERFACE Threads::Threads ${tenure_header_libraries})

# One header-only unit, unoptimised in every build type, compiles only what the program calls.
find_package(CLI11 REQUIRED)
add_executable(released-contender ${released}/tests/contender/main.cpp)
add_executable(released-sharded sharded.cpp)
add_executable(released-witness witness.cpp)
foreach(program IN ITEMS released-contender released-sharded released-witness)
  target_compile_options(${program} PRIVATE -O0 -g0 -w)
  target_link_libraries(${program} PRIVATE released_tenure CLI11::CLI11 ${tenure_kubernetes_libraries})
  set_target_properties(${program} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                        EXPORT_COMPILE_COMMANDS OFF)
endforeach()
tenure_add_program(sharded SOURCES sharded.cpp LIBRARIES tenure::kubernetes_compiled)

tenure_add_test(release_tests SOURCES replicas.cpp shards.cpp LIBRARIES tenure_cluster
                PROGRAMS contender released-contender sharded released-sharded released-witness
                LABELS cluster release)

list(TRANSFORM changed_samples PREPEND --except=)
add_test(NAME release_samples COMMAND_EXPAND_LISTS
         COMMAND ${PROJECT_SOURCE_DIR}/tests/project/docs/check_samples ${changed_samples} ${released}
                 ${tenure_syntax_check} -I${PROJECT_SOURCE_DIR}/include)
set_tests_properties(release_samples PROPERTIES LABELS release TIMEOUT 900)
