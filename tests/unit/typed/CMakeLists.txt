tenure_add_test(typed_test SOURCES fields.cpp reconciling.cpp program.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_process PROGRAMS database-operator)
