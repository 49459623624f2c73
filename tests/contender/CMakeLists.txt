tenure_add_program(contender SOURCES main.cpp LIBRARIES tenure::kubernetes tenure_program_flags)
