#if __has_include(<catch2/catch_session.hpp>)
#include <catch2/catch_session.hpp>
#else
#define CATCH_CONFIG_RUNNER
#include <catch2/catch.hpp>
#endif

#include "tensor/tensor.h"

// NOLINTNEXTLINE(bugprone-exception-escape): Catch2 reports its own errors.
int main(int argc, char** argv) {
  shardcheck::poison_new_tensors(true);
  return Catch::Session().run(argc, argv);
}
