tenure_add_program(publisher SOURCES main.cpp LIBRARIES tenure::kubernetes_compiled)
