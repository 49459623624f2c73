# Finds the libraries that Tenure's headers use, for the build and for the installed package alike. None is required:
#   tenure_header_libraries      those found of the header-only ones, which the manager and the spread include
#   tenure_kubernetes_libraries  what tenure::kubernetes adds to the core
#   tenure_kubernetes_missing    the packages without which there is no tenure::kubernetes
#   tenure_cache_missing         simdjson, if tenure::kubernetes is without a cache for want of it

set(tenure_header_libraries "")
set(tenure_kubernetes_missing "")

find_package(Boost CONFIG QUIET)
find_package(range-v3 CONFIG QUIET)
find_package(nlohmann_json 3.10 CONFIG QUIET)
foreach(tenure_library IN ITEMS Boost::headers range-v3::range-v3 nlohmann_json::nlohmann_json)
  if(TARGET ${tenure_library})
    list(APPEND tenure_header_libraries ${tenure_library})
  endif()
endforeach()

# Conan's config for libcurl 8 would refuse a request for 7.81, since that is another major version.
find_package(CURL QUIET)
if(CURL_FOUND AND "${CURL_VERSION_STRING}" MATCHES "^[0-9]" AND CURL_VERSION_STRING VERSION_LESS 7.81)
  set(CURL_FOUND FALSE)
endif()
find_package(yaml-cpp CONFIG QUIET)
foreach(tenure_library IN ITEMS CURL yaml-cpp nlohmann_json)
  if(NOT ${tenure_library}_FOUND)
    list(APPEND tenure_kubernetes_missing ${tenure_library})
  endif()
endforeach()

if(TARGET yaml-cpp::yaml-cpp)
  set(tenure_kubernetes_libraries CURL::libcurl yaml-cpp::yaml-cpp)
else()
  set(tenure_kubernetes_libraries CURL::libcurl yaml-cpp)
endif()

find_package(simdjson CONFIG QUIET)
if(TARGET simdjson::simdjson AND simdjson_VERSION VERSION_GREATER_EQUAL 3.0)
  set(tenure_cache_missing "")
  list(APPEND tenure_kubernetes_libraries simdjson::simdjson)
else()
  set(tenure_cache_missing simdjson)
endif()
