tenure_add_test(logging_tests SOURCES logging.cpp LIBRARIES tenure_process nlohmann_json::nlohmann_json)
