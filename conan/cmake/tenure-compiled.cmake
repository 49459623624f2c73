# The targets for separate compilation, for the build and for the installed package alike. Each is a static library
# of few units, built with the consumer's own compiler and flags, and only if something links it.

function(tenure_add_unit library name header)
  set(unit ${CMAKE_CURRENT_BINARY_DIR}/tenure_${name}.cpp)
  file(CONFIGURE OUTPUT ${unit} CONTENT "#include <${header}>\n")
  target_sources(${library} PRIVATE ${unit})
endfunction()

function(tenure_add_compiled name header)
  add_library(tenure_${name} STATIC EXCLUDE_FROM_ALL)
  tenure_add_unit(tenure_${name} ${name} ${header})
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
  # The linker takes this unit, and simdjson with it, only into a program that has a cache.
  if(tenure_cache_missing)
    target_compile_definitions(tenure_kubernetes_compiled PUBLIC TENURE_WITHOUT_SIMDJSON)
  else()
    tenure_add_unit(tenure_kubernetes_compiled cache_compiled tenure/kubernetes/cache_src.hpp)
    if(TARGET Boost::headers)
      tenure_add_unit(tenure_kubernetes_compiled operator_compiled tenure/kubernetes/operator_src.hpp)
    endif()
  endif()
endif()
