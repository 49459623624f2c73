tenure_add_test(example_tests SOURCES examples.cpp LIBRARIES tenure_process PROGRAMS active-passive contender tenure-cli)
