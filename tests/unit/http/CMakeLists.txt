tenure_add_test(dispatcher_test SOURCES dispatcher_test.cpp LIBRARIES CURL::libcurl)
