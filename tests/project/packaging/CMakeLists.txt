foreach(way IN ITEMS find_package fetch_content add_subdirectory conan without_tests)
  add_test(NAME packaging_${way} COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/consume ${way})
  set_tests_properties(packaging_${way} PROPERTIES LABELS packaging SKIP_RETURN_CODE 77)
endforeach()
