add_test(NAME docs_samples COMMAND_EXPAND_LISTS
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_samples ${PROJECT_SOURCE_DIR} ${tenure_syntax_check}
                 -I${PROJECT_SOURCE_DIR}/include)
add_test(NAME docs_links COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_links)
add_test(NAME docs_size COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_size)
set_tests_properties(docs_samples docs_links docs_size PROPERTIES LABELS docs)

# The tutorial's project would compile the library once more. So it is lent this build's, as the targets that the
# installed package would otherwise make in the same way. All else is as the reader has it.
file(GENERATE OUTPUT lent_libraries.cmake CONTENT "
add_library(tenure::compiled STATIC IMPORTED)
set_target_properties(tenure::compiled PROPERTIES IMPORTED_LOCATION \"$<TARGET_FILE:tenure_compiled>\"
                      INTERFACE_COMPILE_DEFINITIONS TENURE_SEPARATE_COMPILATION INTERFACE_LINK_LIBRARIES tenure::tenure)
add_library(tenure::kubernetes_compiled STATIC IMPORTED)
set_target_properties(tenure::kubernetes_compiled PROPERTIES
                      IMPORTED_LOCATION \"$<TARGET_FILE:tenure_kubernetes_compiled>\"
                      INTERFACE_LINK_LIBRARIES \"tenure::compiled;tenure::kubernetes\")
")
file(GENERATE OUTPUT toolchain.cmake CONTENT "
set(CMAKE_CXX_COMPILER \"${CMAKE_CXX_COMPILER}\")
list(APPEND CMAKE_PREFIX_PATH ${CMAKE_PREFIX_PATH})
set(CMAKE_PROJECT_shop_INCLUDE \"${CMAKE_CURRENT_BINARY_DIR}/lent_libraries.cmake\")
")
add_test(NAME docs_tutorial COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/follow_tutorial $<TARGET_FILE:control-plane>)
set_tests_properties(docs_tutorial PROPERTIES LABELS "docs;cluster" SKIP_RETURN_CODE 77 TIMEOUT 900
                     ENVIRONMENT CMAKE_TOOLCHAIN_FILE=${CMAKE_CURRENT_BINARY_DIR}/toolchain.cmake)
