find_package(Boost CONFIG REQUIRED)
tenure_add_program(active-passive SOURCES main.cpp LIBRARIES Boost::headers)
