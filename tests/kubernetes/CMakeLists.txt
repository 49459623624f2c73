# The files share their heavy includes, so one unit compiles in little more than the time of one file.
tenure_add_test(kubernetes_test SOURCES lease_test.cpp client_test.cpp
                LIBRARIES tenure::kubernetes tenure_cluster LABELS cluster)
set_target_properties(kubernetes_test PROPERTIES UNITY_BUILD ON)
