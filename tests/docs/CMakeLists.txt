set(folders $<FILTER:$<TARGET_PROPERTY:tenure_kubernetes,INTERFACE_INCLUDE_DIRECTORIES>,EXCLUDE,^/usr/include$|^$>)
add_test(NAME docs_samples COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_samples ${CMAKE_CXX_COMPILER} -std=c++${CMAKE_CXX_STANDARD}
                 -I${PROJECT_SOURCE_DIR}/include "-isystem$<JOIN:${folders},;-isystem>")
set_tests_properties(docs_samples PROPERTIES LABELS docs)
