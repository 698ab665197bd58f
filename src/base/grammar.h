#pragma once

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <string>
#include <tao/pegtl.hpp>

#include "base/error.h"
#include "base/text.h"

/// What the PEGTL grammars of one-line notations share. A token skips the spaces before it, and
/// ignores letter case. No grammar backtracks over an action.
namespace shardcheck::grammar {

namespace peg = tao::pegtl;
using peg::not_at, peg::not_one, peg::one, peg::opt, peg::seq, peg::sor, peg::star;

struct Mismatch {
  const char* position;
  std::string problem;
};

/// For an action that refuses what it was given. The error has the column that follows `matched`.
[[noreturn]] inline void fail(std::string_view matched, std::string problem) {
  throw Mismatch{std::to_address(matched.end()), std::move(problem)};
}

template <size_t N>
struct Text {
  // NOLINTNEXTLINE(google-explicit-constructor,modernize-avoid-c-arrays): takes a string literal.
  constexpr Text(const char (&text)[N]) { std::copy_n(text, N - 1, letters.begin()); }
  std::array<char, N - 1> letters{};
};

template <Text T, size_t... I>
peg::istring<T.letters[I]...> spell(std::index_sequence<I...>);

// clang-format off
template <Text T> using Literal = decltype(spell<T>(std::make_index_sequence<T.letters.size()>()));
struct Blanks : star<sor<one<' ', '\t', '\r', '\n'>, Literal<"\u00a0">>> {};
template <Text... Any> struct Sign : seq<Blanks, sor<Literal<Any>...>> {};
template <Text... Problem> struct Fail : peg::success {};
template <class R, Text... Problem> struct Need : sor<R, seq<Blanks, Fail<Problem...>>> {};
template <Text T> struct Expect : Need<Sign<T>, "expected '", T, "'"> {};
template <Text Problem> struct End : Need<seq<Blanks, peg::eof>, Problem> {};
template <class R> struct Commas : peg::list<R, Sign<",">> {};

/// Gives what `R` matches to `Method` of the builder, if that takes an argument.
template <class R, auto Method> struct On : seq<R> {};
template <auto Method> using Do = On<peg::success, Method>;
/// Both may be empty, so that the method can say what it expected.
template <auto Method> struct Word : seq<Blanks, On<star<peg::identifier_other>, Method>> {};
struct Digits;
template <auto Method> struct Number : seq<Blanks, On<Digits, Method>> {};
template <class R> struct Build : peg::nothing<R> {};
// clang-format on

struct Digits : peg::success {
  static bool match(auto& in) {
    in.bump(number_length({in.current(), in.size()}));
    return true;
  }
};

template <class R, auto Method>
struct Build<On<R, Method>> {
  static void apply(const auto& in, auto& builder) {
    if constexpr (requires { (builder.*Method)(); }) {
      (builder.*Method)();
    } else {
      (builder.*Method)(in.string_view());
    }
  }
};

template <Text... Problem>
struct Build<Fail<Problem...>> {
  static void apply(const auto& in, auto& /*builder*/) {
    fail(in.string_view(), (std::string(Problem.letters.data(), Problem.letters.size()) + ...));
  }
};

/// Throws an InputError that gives `what`, the text and the column.
template <class Grammar, class Builder>
Builder parse(std::string_view text, std::string_view what) {
  constexpr size_t kShown = 200;
  Builder builder;
  try {
    peg::parse<Grammar, Build>(peg::memory_input<peg::tracking_mode::lazy>(text, ""), builder);
  } catch (const Mismatch& error) {
    throw InputError(fmt::format("{} '{}', column {}: {}", what, text.substr(0, kShown),
                                 error.position - text.data() + 1, error.problem));
  }
  return builder;
}

}  // namespace shardcheck::grammar
