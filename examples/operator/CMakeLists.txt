tenure_add_program(website-operator SOURCES main.cpp LIBRARIES tenure::kubernetes_compiled)
