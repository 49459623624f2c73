# Most of a program's compile time goes into parsing the same headers, so they are precompiled once for all programs.
# clang-tidy runs without them, and so finds an include that is missing.

set(standard_headers <algorithm> <charconv> <chrono> <condition_variable> <deque> <filesystem> <fstream> <functional>
                     <future> <iostream> <list> <map> <memory> <random> <set> <sstream> <thread> <variant> <vector>
                     <nlohmann/json.hpp>)

function(tenure_add_precompiled name)
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/units/${name}.cpp CONTENT "")
  add_library(${name} OBJECT EXCLUDE_FROM_ALL ${PROJECT_BINARY_DIR}/units/${name}.cpp)
  target_link_libraries(${name} PRIVATE tenure::tenure)
  target_precompile_headers(${name} PRIVATE ${standard_headers} ${ARGN})
  tenure_warn(${name})
  set_target_properties(${name} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endfunction()

# Gives them to each program under `folder` that is compiled with the usual flags.
function(tenure_use_precompiled folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(options ${target} COMPILE_OPTIONS)
    get_target_property(libraries ${target} LINK_LIBRARIES)
    get_target_property(for_sharing ${target} POSITION_INDEPENDENT_CODE)
    if(NOT type MATCHES "EXECUTABLE|STATIC_LIBRARY" OR for_sharing OR NOT -Wpedantic IN_LIST options
       OR options MATCHES "(^|;)-[OfgU]")
      continue()
    elseif(tenure_test_main IN_LIST libraries)
      target_precompile_headers(${target} REUSE_FROM tenure_test_headers)
    else()
      target_precompile_headers(${target} REUSE_FROM tenure_program_headers)
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(below IN LISTS folders)
    tenure_use_precompiled(${below})
  endforeach()
endfunction()

find_package(Catch2 REQUIRED)
tenure_add_precompiled(tenure_program_headers)
tenure_add_precompiled(tenure_test_headers ${PROJECT_SOURCE_DIR}/tests/support/catch.hpp)
target_link_libraries(tenure_test_headers PRIVATE Catch2::Catch2)
target_compile_definitions(tenure_test_headers PRIVATE TENURE_CATCH_MAJOR=${Catch2_VERSION_MAJOR})
tenure_use_precompiled(${PROJECT_SOURCE_DIR})
