// All targets in one libFuzzer program, which tests/fuzz/run drives.
//
//     fuzzer --seed-corpus DIR                     writes each target's seeds into DIR/<target>/
//     TENURE_FUZZ_TARGET=<target> fuzzer ARG...    as any libFuzzer program

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <string>
#include <string_view>

#include "targets.hpp"

namespace {

bool (*chosen)(std::string_view) = nullptr;

void write_seeds(const std::filesystem::path& corpus) {
  for (const auto& target : fuzz::targets()) {
    std::filesystem::create_directories(corpus / target.name);
    for (std::size_t i = 0; i < target.seeds.size(); ++i) {
      std::ofstream{corpus / target.name / ("seed-" + std::to_string(i)), std::ios::binary} << target.seeds[i];
    }
  }
}

}  // namespace

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  if (*argc == 3 && std::string_view{(*argv)[1]} == "--seed-corpus") {
    write_seeds((*argv)[2]);
    std::exit(0);
  }
  std::string names;
  for (const auto& target : fuzz::targets()) {
    if (target.name == fuzz::http::environment_value("TENURE_FUZZ_TARGET")) chosen = target.accepts;
    names += ' ' + target.name;
  }
  if (chosen != nullptr) return 0;
  std::cerr << "Set TENURE_FUZZ_TARGET to one of:" << names << '\n';
  std::exit(2);
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  chosen({reinterpret_cast<const char*>(data), size});
  return 0;
}
