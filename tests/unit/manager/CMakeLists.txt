# Beast is slow to compile, so the probe server gets a unit of its own.
add_library(probe_serve STATIC serve.cpp)
target_link_libraries(probe_serve PUBLIC tenure::compiled)
tenure_warn(probe_serve)

tenure_add_test(manager_test SOURCES stages.cpp faults.cpp stopping.cpp leases.cpp probes.cpp reentry.cpp settings.cpp
                LIBRARIES probe_serve tenure_cluster LABELS threads)
