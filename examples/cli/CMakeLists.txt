find_package(Boost CONFIG REQUIRED)
find_package(range-v3 REQUIRED)

# The tests use this part of `tenure run` too.
add_library(tenure_process_tree STATIC run/process_table.cpp run/process_tree.cpp)
target_include_directories(tenure_process_tree PUBLIC ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(tenure_process_tree PUBLIC tenure::compiled)
tenure_warn(tenure_process_tree)

# The command runs beside other programs, and mostly waits, so a release build is made for size. Header-only, that
# covers the library too, and leaves out all that the command does not call.
if(CMAKE_BUILD_TYPE MATCHES "Release|MinSizeRel")
  set(parts SOURCES run/process_table.cpp run/process_tree.cpp LIBRARIES tenure::kubernetes HEADER_ONLY)
else()
  set(parts LIBRARIES tenure::kubernetes_compiled tenure_process_tree)
endif()

tenure_add_program(
  tenure-cli
  SOURCES main.cpp command_line.cpp shared_flags.cpp cluster.cpp chosen_lock.cpp etcd_flags.cpp
          fence.cpp
          handover.cpp
          lease_verbs.cpp lease_view.cpp list.cpp table.cpp
          run.cpp run/candidate.cpp run/command_run.cpp run/keeper.cpp run/keeper_process.cpp run/launch.cpp
          run/leader.cpp run/probes.cpp run/replica.cpp run/routing.cpp run/standby.cpp
          voters.cpp
          witness.cpp
  LIBRARIES range-v3::range-v3 tenure_program_flags Boost::headers
  ${parts})
if(HEADER_ONLY IN_LIST parts)
  # At this level, g++ 12 warns of its own std::stop_source.
  target_compile_options(tenure-cli PRIVATE -Os $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

  # Loading all of the C++ runtime costs over 1 MiB. It can be linked in only together with yaml-cpp, its other user.
  # That archive is taken only from beside the shared library, which matches the headers.
  cmake_path(GET yaml-cpp_DIR PARENT_PATH packages)
  find_file(TENURE_YAML_ARCHIVE libyaml-cpp.a PATHS ${packages}/.. NO_DEFAULT_PATH)
  include(CheckLinkerFlag)
  check_linker_flag(CXX "-static-libstdc++;-static-libgcc" TENURE_HAS_STATIC_RUNTIME)
  if(TENURE_YAML_ARCHIVE AND TENURE_HAS_STATIC_RUNTIME)
    get_target_property(libraries tenure-cli LINK_LIBRARIES)
    set_target_properties(tenure-cli PROPERTIES LINK_LIBRARIES "${TENURE_YAML_ARCHIVE};${libraries}")
    target_link_options(tenure-cli PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed)
  endif()
endif()
set_target_properties(tenure-cli PROPERTIES OUTPUT_NAME tenure)
target_compile_definitions(tenure-cli PRIVATE TENURE_CLI_VERSION="${PROJECT_VERSION}")

if(TENURE_INSTALL_CLI)
  include(GNUInstallDirs)
  install(TARGETS tenure-cli)
endif()
