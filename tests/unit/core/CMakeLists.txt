foreach(which IN ITEMS first second)
  add_library(${which}_signal_library SHARED signal_library.cpp)
  target_link_libraries(${which}_signal_library PRIVATE tenure::tenure)
  target_compile_definitions(${which}_signal_library PRIVATE TOKEN_FUNCTION=token_of_${which}_library)
  set_target_properties(${which}_signal_library PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
  tenure_warn(${which}_signal_library)
endforeach()

tenure_add_program(awkward-process SOURCES awkward_process.cpp LIBRARIES first_signal_library second_signal_library)
target_link_options(awkward-process PRIVATE LINKER:--wrap=getrusage)
tenure_add_test(core_tests SOURCES values.cpp safety.cpp stopping.cpp campaigning.cpp destruction.cpp
                manual_time.cpp own_policies.cpp pacing.cpp processes.cpp reentry.cpp slow_lock.cpp watchdog.cpp
                LIBRARIES tenure_process PROGRAMS awkward-process LABELS threads)

tenure_add_test(starvation_tests SOURCES starvation.cpp shared_driver.cpp LIBRARIES tenure_shortage tenure_process
                LABELS threads)
