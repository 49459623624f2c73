# find_package(tenure) gives tenure::tenure, and tenure::kubernetes where its dependencies are found.
# find_package(tenure COMPONENTS kubernetes) insists on the second, and COMPONENTS cache also on simdjson.
# tenure::compiled and tenure::kubernetes_compiled are the same two, compiled separately.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
include(${CMAKE_CURRENT_LIST_DIR}/tenure-dependencies.cmake)

if(NOT TARGET tenure::tenure)
  include(${CMAKE_CURRENT_LIST_DIR}/tenure-targets.cmake)
  target_link_libraries(tenure::tenure INTERFACE ${tenure_header_libraries})
endif()
if(NOT TARGET tenure::kubernetes AND NOT tenure_kubernetes_missing)
  add_library(tenure::kubernetes INTERFACE IMPORTED)
  target_link_libraries(tenure::kubernetes INTERFACE tenure::tenure ${tenure_kubernetes_libraries})
endif()
include(${CMAKE_CURRENT_LIST_DIR}/tenure-compiled.cmake)

foreach(tenure_component IN LISTS tenure_FIND_COMPONENTS)
  if(TARGET tenure::${tenure_component}
     OR (tenure_component STREQUAL "cache" AND TARGET tenure::kubernetes AND NOT tenure_cache_missing))
    set(tenure_${tenure_component}_FOUND TRUE)
  elseif(tenure_FIND_REQUIRED_${tenure_component})
    set(tenure_FOUND FALSE)
    if(tenure_component STREQUAL "kubernetes")
      set(tenure_NOT_FOUND_MESSAGE "tenure::kubernetes needs packages that were not found: ${tenure_kubernetes_missing}")
    elseif(tenure_component STREQUAL "cache")
      set(tenure_NOT_FOUND_MESSAGE "a cache needs packages that were not found: ${tenure_kubernetes_missing} ${tenure_cache_missing}")
    else()
      set(tenure_NOT_FOUND_MESSAGE "there is no component ${tenure_component}; the optional ones are kubernetes and cache")
    endif()
  endif()
endforeach()
