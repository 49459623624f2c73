tenure_add_program(database-operator SOURCES main.cpp database.cpp backup.cpp LIBRARIES tenure::kubernetes_compiled)
