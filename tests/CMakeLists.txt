find_package(Catch2 REQUIRED)

add_library(tenure_test_main STATIC support/main.cpp)
target_include_directories(tenure_test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(tenure_test_main PUBLIC Catch2::Catch2 tenure::compiled)
target_compile_definitions(tenure_test_main PUBLIC TENURE_CATCH_MAJOR=${Catch2_VERSION_MAJOR}
                           TENURE_SOURCE_DIR="${PROJECT_SOURCE_DIR}" TENURE_BIN_DIR="${PROJECT_BINARY_DIR}/bin")

# tenure_add_test(NAME SOURCES file... [LIBRARIES target...] [PROGRAMS target...] [LABELS label...])
# builds a Catch2 program and registers it. PROGRAMS are those that it starts from TENURE_BIN_DIR.
# Exit code 77 means skipped. Labels: `cluster` needs real servers; `threads` also runs under ThreadSanitizer.
function(tenure_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;LIBRARIES;PROGRAMS;LABELS")
  tenure_add_program(${name} SOURCES ${arg_SOURCES} LIBRARIES tenure_test_main ${arg_LIBRARIES})
  if(arg_PROGRAMS)
    add_dependencies(${name} ${arg_PROGRAMS})
  endif()
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES LABELS "${arg_LABELS}" SKIP_RETURN_CODE 77 TIMEOUT 900)
  if(threads IN_LIST arg_LABELS)
    add_dependencies(threaded_tests ${name})
  endif()
endfunction()
add_custom_target(threaded_tests)

# A command that checks a unit as a user's compiler would. Add the folder of Tenure's headers, and the unit.
set(folders $<FILTER:$<TARGET_PROPERTY:tenure_kubernetes,INTERFACE_INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$|^$>)
set(tenure_syntax_check ${CMAKE_CXX_COMPILER} -std=c++${CMAKE_CXX_STANDARD} -Wall -Wextra -Werror -fsyntax-only
                        "-idirafter$<JOIN:${folders},$<SEMICOLON>-idirafter>")

include(support/diagnostics.cmake)

# `project` comes before `cluster`, whose folders ask whether `released-contender` exists.
foreach(kind IN ITEMS support project unit cluster simulation chaos fuzz)
  add_subdirectory(${kind})
endforeach()
