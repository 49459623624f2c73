tenure_add_program(kubernetes-exit SOURCES exit_program.cpp LIBRARIES tenure::kubernetes)

# The files share their heavy includes, so one unit compiles in little more than the time of one file.
tenure_add_test(kubernetes_test
                SOURCES settings_test.cpp lease_test.cpp client_test.cpp kubeconfig_test.cpp network_test.cpp
                        plugin_test.cpp reply_test.cpp outage_test.cpp
                LIBRARIES tenure::kubernetes tenure_cluster tenure_http_proxy PROGRAMS kubernetes-exit LABELS cluster)
set_target_properties(kubernetes_test PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
                      UNITY_BUILD_CODE_BEFORE_INCLUDE "// NOLINTNEXTLINE(bugprone-suspicious-include)")
