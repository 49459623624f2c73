tenure_add_test(heartbeat_tests SOURCES electors.cpp LIBRARIES tenure_process LABELS threads)
