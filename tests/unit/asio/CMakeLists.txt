find_package(Boost CONFIG REQUIRED)
tenure_add_test(asio_tests SOURCES waits.cpp server.cpp LIBRARIES tenure_process Boost::headers PROGRAMS asio-server
                LABELS threads)
