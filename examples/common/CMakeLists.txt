find_package(CLI11 REQUIRED)
add_library(tenure_program_flags INTERFACE)
target_include_directories(tenure_program_flags INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenure_program_flags INTERFACE CLI11::CLI11 tenure::tenure)
