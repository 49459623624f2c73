# The targets for separate compilation, for the build and for the installed package alike. Each is a static library
# of one unit, built with the consumer's own compiler and flags, and only if something links it.

function(tenure_add_compiled name header)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/tenure_${name}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "#include <${header}>\n")
  add_library(tenure_${name} STATIC EXCLUDE_FROM_ALL ${unit})
  add_library(tenure::${name} ALIAS tenure_${name})
  target_compile_definitions(tenure_${name} PUBLIC TENURE_SEPARATE_COMPILATION)
  target_link_libraries(tenure_${name} PUBLIC ${ARGN})
  set_target_properties(tenure_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)  # Shared libraries may link it.
  # A program that links with --gc-sections then carries only the functions that it can reach.
  target_compile_options(tenure_${name} PRIVATE $<$<CXX_COMPILER_ID:GNU,Clang>:-ffunction-sections>)
endfunction()

if(NOT TARGET tenure::compiled)
  tenure_add_compiled(compiled tenure/src.hpp tenure::tenure)
endif()
if(TARGET tenure::kubernetes AND NOT TARGET tenure::kubernetes_compiled)
  tenure_add_compiled(kubernetes_compiled tenure/kubernetes/src.hpp tenure::kubernetes tenure::compiled)
endif()
