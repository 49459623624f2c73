tenure_add_program(fencing SOURCES main.cpp)
