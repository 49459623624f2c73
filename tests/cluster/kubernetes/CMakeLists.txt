tenure_add_program(kubernetes-exit SOURCES exit_program.cpp LIBRARIES tenure::kubernetes_compiled)

tenure_add_test(kubernetes_test
                SOURCES settings_test.cpp lease_test.cpp client_test.cpp kubeconfig_test.cpp network_test.cpp
                        plugin_test.cpp reply_test.cpp outage_test.cpp refusal_test.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS kubernetes-exit
                LABELS cluster threads)

tenure_add_test(transport_test SOURCES trust_test.cpp link_test.cpp watch_test.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster ${CMAKE_DL_LIBS}
                PROGRAMS kubernetes-exit LABELS cluster threads)
# Once is enough, and a sanitizer would report on a libcurl that is not the project's to mend.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  add_test(NAME newest_libcurl
           COMMAND ${PROJECT_SOURCE_DIR}/tests/matrix --with libcurl-newest $<TARGET_FILE:transport_test>)
  set_tests_properties(newest_libcurl PROPERTIES LABELS cluster SKIP_RETURN_CODE 77 TIMEOUT 900)
endif()

if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  target_compile_definitions(kubernetes_test PRIVATE TENURE_TEST_SANITIZED)
endif()
