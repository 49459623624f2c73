tenure_add_test(steps_tests SOURCES any_lock.cpp steps.cpp LABELS threads)
