tenure_add_test(etcd_tests SOURCES etcd_lock.cpp users.cpp error_replies.cpp scripted.cpp
                LIBRARIES tenure::kubernetes_compiled tenure_cluster LABELS cluster threads)

# What may differ between releases of etcd runs on the distribution's too, which tests/support/setup.sh unpacks.
add_test(NAME etcd_tests_on_debian COMMAND etcd_tests [release])
set_tests_properties(etcd_tests_on_debian PROPERTIES ENVIRONMENT TENURE_ETCD=debian-etcd LABELS cluster
                     SKIP_RETURN_CODE 77 TIMEOUT 900)
