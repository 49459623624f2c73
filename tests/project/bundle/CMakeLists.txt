# A sanitizer's runtime needs /proc, which the empty root lacks.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize|--coverage")
  tenure_add_test(shipping_tests SOURCES bundle.cpp LIBRARIES tenure_cluster PROGRAMS tenure-cli LABELS cluster)
  target_compile_definitions(shipping_tests PRIVATE TENURE_COMPILER="${CMAKE_CXX_COMPILER}")
endif()
