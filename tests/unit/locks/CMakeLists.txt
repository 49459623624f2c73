tenure_add_test(lock_tests SOURCES laws.cpp file_lock.cpp LIBRARIES tenure_process LABELS threads)
