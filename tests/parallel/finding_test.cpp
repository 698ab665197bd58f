#include <catch2/catch.hpp>

#include "parallel/diagnosis.h"
#include "parallel/origin.h"

namespace shardcheck::parallel {
namespace {

Tensor vector_of(const std::vector<double>& values) {
  return Tensor::of(DType::Float64, {std::ssize(values)}, values);
}

WrongTensor diagnosis_of(const std::vector<std::vector<double>>& ranks) {
  Counterexample example{
      .mesh = {2, 2}, .rule = parse_rule("-> [R, R]"), .expected = {vector_of({4, 6})}};
  for (const auto& values : ranks) example.outputs.push_back({vector_of(values)});
  return diagnose({"w", "gradient"}, example, 0, std::vector<std::string>{"`dp`", "`tp`"});
}

TEST_CASE("a diagnosis names the axes that a reduction lacks") {
  CHECK(describe(diagnosis_of({{1, 5}, {3, 1}, {1, 5}, {3, 1}})) ==
        "the gradient of `w` is not summed over `tp`");
  CHECK(diagnosis_of({{1, 5}, {1, 5}, {7, 7}, {7, 7}}).diagnosis == "is not averaged over `dp`");
  CHECK(diagnosis_of({{1, 0}, {0, 1}, {1, 3}, {2, 2}}).diagnosis ==
        "is not summed over `dp` and `tp`");
  CHECK(diagnosis_of({{8, 12}, {8, 12}, {8, 12}, {8, 12}}).diagnosis ==
        "is the right value times the 2 ranks of `dp` or `tp`");
}

TEST_CASE("the error is the worst replica's, and an odd fault gets no words") {
  const WrongTensor tensor = diagnosis_of({{4, 6}, {4, 6}, {4, 6}, {10, 2}});
  CHECK(tensor.error == Approx(1));
  CHECK(tensor.diagnosis.empty());
}

/// A chain of steps, each in the module of its number, and the last of which is compared.
Recording chain(const std::string& file, const std::vector<std::vector<double>>& results) {
  Recording run{.writers = {{static_cast<int>(results.size()) - 1}}};
  for (const auto& values : results) {
    const int number = static_cast<int>(run.steps.size());
    run.steps.push_back({{std::to_string(number), "forward", "op", file},
                         number == 0 ? std::vector<int>() : std::vector{number - 1},
                         {vector_of(values)}});
  }
  return run;
}

TEST_CASE("the origin is where the ranks leave the plain model for good") {
  const Recordings runs{chain("plain", {{1, 2}, {3, 4}, {5, 6}, {7, 8}, {9, 10}}),
                        chain("ranks", {{2, 1}, {3.5, 4.5}, {6, 5}, {7, 8.5}, {9.5, 10.5}})};
  const std::vector<size_t> wrong = {0};
  const Origin origin = find_origin(runs, {}, wrong, false).value();
  CHECK(origin.module == "3");
  CHECK(origin.file == "ranks");
}

TEST_CASE("values that data parallelism scales still match") {
  Recordings runs{chain("plain", {{1, 3}, {5, 7}}), chain("ranks", {{2, 6}, {11, 15}})};
  const std::vector<size_t> wrong = {0};
  CHECK(find_origin(runs, {}, wrong, false)->module == "0");
  runs.factors.push_back(2);
  CHECK(find_origin(runs, {}, wrong, false)->module == "1");
}

}  // namespace
}  // namespace shardcheck::parallel
