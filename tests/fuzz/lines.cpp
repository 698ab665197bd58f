#include "fuzz.h"
#include "mesh/rule.h"
#include "op/schema.h"
#include "report/listing.h"
#include "report/ops_file.h"

/// The one-line notations: what is read prints as text that reads the same.
void shardcheck::fuzz(std::string_view text) {
  if (const auto rule = unless_refused([&] { return parse_rule(text); })) {
    require(parse_rule(to_string(*rule)) == *rule);
  }
  if (const auto mesh = unless_refused([&] { return parse_mesh(text); })) {
    require(parse_mesh(to_string(*mesh)) == *mesh);
  }
  unless_refused([&] { return parse_schema(text); });
  unless_refused([&] { return parse_dtype(text); });
  unless_refused([&] { return parse_listing(text, ""); });
  unless_refused([&] { return parse_ops(text, ""); });
}
