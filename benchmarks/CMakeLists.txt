find_package(benchmark REQUIRED)

add_library(tenure_allocations OBJECT allocations.cpp)
tenure_warn(tenure_allocations)

# No jump tables, so that every indirect branch that count-calls finds is a call. No debug information, since valgrind
# cannot read every compiler's.
tenure_add_program(microbenchmarks SOURCES micro.cpp LIBRARIES tenure_allocations benchmark::benchmark HEADER_ONLY)
target_compile_options(microbenchmarks PRIVATE -O2 -g0 -fno-jump-tables)

# The rest needs the tests' fixtures and contender.
if(NOT TENURE_BUILD_TESTS)
  return()
endif()

tenure_add_program(manager-load SOURCES manager_load.cpp LIBRARIES tenure::kubernetes_compiled)
tenure_add_program(fenced-writes SOURCES fenced_writes.cpp LIBRARIES tenure::kubernetes_compiled)
tenure_add_program(lease-load SOURCES lease_load.cpp LIBRARIES tenure_allocations tenure::kubernetes_compiled)

tenure_add_program(cache-load SOURCES cache_load.cpp LIBRARIES tenure::kubernetes_compiled)
tenure_add_program(ensure-load SOURCES ensure_load.cpp LIBRARIES tenure::kubernetes_compiled)
add_custom_target(released-loads)
if(TARGET released_tenure)
  add_executable(released-ensure-load EXCLUDE_FROM_ALL ensure_load.cpp)
  target_compile_options(released-ensure-load PRIVATE -w)
  target_link_libraries(released-ensure-load PRIVATE released_tenure ${tenure_kubernetes_libraries})
  set_target_properties(released-ensure-load PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin
                        EXPORT_COMPILE_COMMANDS OFF)
  add_dependencies(released-loads released-ensure-load)
endif()

tenure_add_program(peak-memory SOURCES peak_memory.cpp HEADER_ONLY)

tenure_add_program(smallest SOURCES footprint/readme.cpp LIBRARIES tenure::kubernetes HEADER_ONLY)
target_link_options(smallest PRIVATE -s)
set_target_properties(smallest PROPERTIES EXCLUDE_FROM_ALL ON UNITY_BUILD OFF)

# The benchmark compiles these by itself. As a target, they are linted.
add_library(footprint_units OBJECT EXCLUDE_FROM_ALL footprint/manager.cpp footprint/standard_headers.cpp
            footprint/typed_reconciler.cpp footprint/json_reconciler.cpp)
set_target_properties(footprint_units PROPERTIES UNITY_BUILD OFF)
target_link_libraries(footprint_units PRIVATE tenure::kubernetes_compiled)

add_library(lossy_link MODULE lossy_link.cpp)
set_target_properties(lossy_link PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin PREFIX "")
tenure_warn(lossy_link)

tenure_add_program(measure SOURCES harness/main.cpp LIBRARIES tenure::kubernetes_compiled tenure_cluster CURL::libcurl)
add_dependencies(measure peak-memory lossy_link)
target_compile_options(measure PRIVATE -O0)  # It only starts processes and waits.
target_compile_definitions(measure PRIVATE
  TENURE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TENURE_BIN_DIR="${PROJECT_BINARY_DIR}/bin"
  TENURE_COMPILER="${CMAKE_CXX_COMPILER}"
  TENURE_INCLUDES="$<JOIN:$<TARGET_PROPERTY:smallest,INCLUDE_DIRECTORIES>,:>")

add_test(NAME microbenchmarks COMMAND microbenchmarks --benchmark_min_time=0.01)
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|--coverage")
  add_test(NAME indirect_calls COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/count-calls $<TARGET_FILE:microbenchmarks>)
  set_tests_properties(indirect_calls PROPERTIES SKIP_RETURN_CODE 77)
endif()
add_test(NAME cluster_benchmarks COMMAND measure --quick --output ${CMAKE_CURRENT_BINARY_DIR}
                                         handover planned timers run wire many resume witness fence spread controllers cache link join list stop)
set_tests_properties(cluster_benchmarks PROPERTIES LABELS cluster SKIP_RETURN_CODE 77 TIMEOUT 900)
