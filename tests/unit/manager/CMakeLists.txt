tenure_add_test(manager_test SOURCES stages.cpp faults.cpp stopping.cpp leases.cpp probes.cpp reentry.cpp settings.cpp
                LIBRARIES operator_serve tenure_cluster LABELS threads)
