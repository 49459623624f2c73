add_test(NAME alerts COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check)
set_tests_properties(alerts PROPERTIES LABELS docs SKIP_RETURN_CODE 77)
