#include "fuzz.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  shardcheck::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
