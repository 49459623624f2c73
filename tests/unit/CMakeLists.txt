tenure_add_folders()
