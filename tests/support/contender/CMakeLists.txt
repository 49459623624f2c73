tenure_add_program(contender SOURCES main.cpp LIBRARIES tenure::kubernetes_compiled tenure_program_flags)
