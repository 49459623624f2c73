tenure_add_test(command_service_tests SOURCES service.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster PROGRAMS tenure-cli LABELS cluster)
tenure_add_test(command_programs_tests SOURCES programs.cpp
                LIBRARIES tenure_cluster PROGRAMS tenure-cli LABELS cluster)
