#pragma once

// What every program has precompiled. It is a file, since CMake may not rebuild when a list of its own changes.

#include <algorithm>
#include <charconv>
#include <chrono>
#include <condition_variable>
#include <deque>
#include <filesystem>
#include <fstream>
#include <functional>
#include <future>
#include <iostream>
#include <list>
#include <map>
#include <memory>
#include <random>
#include <set>
#include <sstream>
#include <thread>
#include <variant>
#include <vector>

#include <nlohmann/json.hpp>
