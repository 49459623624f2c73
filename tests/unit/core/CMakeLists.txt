foreach(which IN ITEMS first second)
  add_library(${which}_signal_library SHARED signal_library.cpp)
  target_link_libraries(${which}_signal_library PRIVATE tenure::tenure)
  target_compile_definitions(${which}_signal_library PRIVATE TOKEN_FUNCTION=token_of_${which}_library)
  set_target_properties(${which}_signal_library PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  tenure_warn(${which}_signal_library)
endforeach()

tenure_add_program(awkward-process SOURCES awkward_process.cpp LIBRARIES first_signal_library second_signal_library)
tenure_add_test(core_tests SOURCES values.cpp safety.cpp stopping.cpp campaigning.cpp destruction.cpp
                manual_time.cpp own_policies.cpp pacing.cpp processes.cpp reentry.cpp slow_lock.cpp watchdog.cpp
                LIBRARIES tenure_process PROGRAMS awkward-process LABELS threads)

tenure_add_test(starvation_tests SOURCES starvation.cpp shared_driver.cpp ../../support/shortage.cpp LIBRARIES tenure_process
                LABELS threads)
set(start_thread _ZNSt6thread15_M_start_threadESt10unique_ptrINS_6_StateESt14default_deleteIS1_EEPFvvE)
set(operator_new _Znwm)
foreach(wrapped IN ITEMS ${start_thread} ${operator_new} timerfd_create eventfd inotify_init1 open openat nanosleep)
  target_link_options(starvation_tests PRIVATE LINKER:--wrap=${wrapped})
endforeach()
# The linker wraps only calls between units.
set_source_files_properties(../../support/shortage.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
