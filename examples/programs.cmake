# How the project builds its own programs. None of this reaches a consumer.

set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
if(NOT CMAKE_CXX_STANDARD)
  set(CMAKE_CXX_STANDARD 20)
endif()

# A target's files share their heavy includes, so one unit compiles in little more than the time of one file.
option(CMAKE_UNITY_BUILD "Compile each program as one unit" ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

# An unoptimised build is for tests. It is quicker if g++ collects its garbage less often, if it makes no functions of
# std::move and its like, and if gold links.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND NOT CMAKE_BUILD_TYPE)
  add_compile_options(--param=ggc-min-heapsize=1000000
                      $<$<VERSION_GREATER_EQUAL:$<CXX_COMPILER_VERSION>,12>:-ffold-simple-inlines>)
  include(CheckLinkerFlag)
  check_linker_flag(CXX -fuse-ld=gold TENURE_HAS_GOLD)
  add_link_options($<$<BOOL:${TENURE_HAS_GOLD}>:-fuse-ld=gold>)
endif()

# Give each member of a settings struct an initializer, `{}` at least, or -Wextra objects to leaving it out.
function(tenure_warn target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                         $<$<BOOL:${TENURE_WARNINGS_AS_ERRORS}>:-Werror>)
  if(CMAKE_UNITY_BUILD AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # It takes each file of a unity build for a header.
    target_compile_options(${target} PRIVATE -Wno-subobject-linkage)
  endif()
endfunction()

# Without unity builds each .ipp is a unit of its own, so that a change to one recompiles little.
function(tenure_compile_apart target)
  set(units "")
  foreach(body IN LISTS ARGN)
    set(unit ${PROJECT_BINARY_DIR}/units/${body}.cpp)
    file(CONFIGURE OUTPUT ${unit} CONTENT "#include <${body}>\n")
    list(APPEND units ${unit})
  endforeach()
  set_target_properties(${target} PROPERTIES SOURCES "${units}")
endfunction()

if(NOT CMAKE_UNITY_BUILD)
  file(GLOB_RECURSE core_bodies CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include include/*.ipp)
  set(kubernetes_bodies ${core_bodies})
  list(FILTER core_bodies EXCLUDE REGEX "^tenure/(kubernetes|etcd|detail/http)/")
  list(REMOVE_ITEM kubernetes_bodies ${core_bodies})
  tenure_compile_apart(tenure_compiled ${core_bodies})
  tenure_compile_apart(tenure_kubernetes_compiled ${kubernetes_bodies})
endif()
foreach(library IN ITEMS tenure_compiled tenure_kubernetes_compiled)
  get_directory_property(options COMPILE_OPTIONS)  # They were made before those were set.
  target_compile_options(${library} PRIVATE ${options})
  tenure_warn(${library})
  set_target_properties(${library} PROPERTIES CXX_STANDARD ${CMAKE_CXX_STANDARD} CXX_EXTENSIONS OFF
                        CXX_SCAN_FOR_MODULES OFF POSITION_INDEPENDENT_CODE OFF UNITY_BUILD OFF)
endforeach()

# tenure_add_program(NAME SOURCES file... [LIBRARIES target...] [HEADER_ONLY]) builds bin/NAME.
# It links the compiled library, unless it is HEADER_ONLY.
function(tenure_add_program name)
  cmake_parse_arguments(PARSE_ARGV 1 arg HEADER_ONLY "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE $<IF:$<BOOL:${arg_HEADER_ONLY}>,tenure::tenure,tenure::compiled>
                        ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  tenure_warn(${name})
endfunction()

# Adds each folder below the caller's that has a CMakeLists.txt.
function(tenure_add_folders)
  file(GLOB lists CONFIGURE_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/*/CMakeLists.txt)
  foreach(list IN LISTS lists)
    cmake_path(GET list PARENT_PATH folder)
    add_subdirectory(${folder})
  endforeach()
endfunction()
