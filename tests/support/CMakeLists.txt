# The linker routes a program's requests for threads, memory and descriptors through this unit.
add_library(tenure_shortage OBJECT shortage.cpp)
target_include_directories(tenure_shortage PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(tenure_shortage PUBLIC Threads::Threads)
tenure_warn(tenure_shortage)
set(start_thread _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)
set(operator_new _Znwm)
foreach(wrapped IN ITEMS ${start_thread} ${operator_new} timerfd_create eventfd inotify_init1 open openat nanosleep)
  target_link_options(tenure_shortage INTERFACE LINKER:--wrap=${wrapped})
endforeach()

tenure_add_folders()
