# Takes the dependencies from the system, at Debian 12's versions, so that no remote is needed.
include(default)

[settings]
compiler.cppstd=20

[platform_requires]
boost/1.81.0
range-v3/0.12.0
nlohmann_json/3.11.2
libcurl/7.88.1
yaml-cpp/0.7.0
simdjson/3.0.1
