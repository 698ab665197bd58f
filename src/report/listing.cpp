#include "report/listing.h"

#include <fmt/format.h>
#include <fnmatch.h>

#include <algorithm>
#include <array>
#include <functional>

#include "base/split.h"
#include "base/within.h"
#include "report/call_text.h"

namespace shardcheck {
namespace {

constexpr size_t kNowhere = std::string_view::npos;
constexpr std::string_view kOnMesh = ") on mesh ";

bool matches(std::string_view text, const char* pattern) {
  return fnmatch(pattern, std::string(text).c_str(), FNM_CASEFOLD) == 0;
}

/// What the text view says around the rules. None of it claims anything.
bool is_remark(std::string_view line) {
  constexpr std::array kPatterns = {"note: *",
                                    "error  *",
                                    "no rule but the replicated one",
                                    "and [0-9]* more",
                                    "and *(--verbose shows all)",
                                    "[0-9]* call",
                                    "[0-9]* calls",
                                    "[0-9]* call* where *",
                                    "[0-9n]* (* on * kernels, *seed *)"};
  return std::ranges::any_of(kPatterns, [&](const char* each) { return matches(line, each); });
}

bool is_export(std::string_view line) {
  return line.starts_with("#sdy.") || line.starts_with("sharding_rule=");
}

bool has_verdict(std::string_view line) {
  return matches(line, "holds *") || matches(line, "inconclusive *");
}

bool is_comment(std::string_view line) {
  return (line.starts_with('#') || line.starts_with("//")) && !is_export(line);
}

/// Where the operator's full name starts in "id: aten.mm.default(...)". The id and the call are
/// optional.
size_t operator_in(std::string_view title) {
  for (size_t start = 0;;) {
    const std::string_view name = title.substr(start, title.find('(', start) - start);
    if (name.find('.') != kNowhere && name.find_first_of(" \t#/,") == kNowhere &&
        !name.ends_with('.') && name.find("->") == kNowhere && name.find("..") == kNowhere) {
      return start;
    }
    start = title.find(": ", start);
    if (start == kNowhere) return kNowhere;
    start += 2;
  }
}

/// Of "(self=float32[4]) on mesh 2:", where the mesh is optional.
void read_instance(std::string_view text, Job& entry) {
  size_t end = text.rfind(kOnMesh);
  if (end != kNowhere) {
    const std::string_view rest = text.substr(end + kOnMesh.size());
    entry.mesh = parse_mesh(rest.substr(0, rest.find_first_of(":,#")));
    if (rest.substr(0, rest.find('#')).find("->") != kNowhere) {
      throw InputError("put the rule on a line of its own, below the call");
    }
  } else if (text.ends_with(')')) {
    end = text.size() - 1;
  } else {
    throw InputError("expected ')' or ') on mesh 2' at the end of the call");
  }
  entry.call = parse_call_text(text.substr(1, end - 1));
}

/// The line with blanks for the verdict before its rule, and without the trials after it.
std::string without_verdict(std::string_view line) {
  std::string text(line);
  if (!has_verdict(trim(line))) return text;
  const size_t start = trim(line).data() - line.data();
  const size_t length = text.find(' ', start) - start;
  text.replace(start, length, length, ' ');
  const size_t gap = trim(line).rfind("  ");
  if (gap != kNowhere && (matches(trim(line).substr(gap), "  [0-9]* trial") ||
                          matches(trim(line).substr(gap), "  [0-9]* trials"))) {
    text.resize(start + gap);
  }
  return text;
}

void add_rule(std::string_view text, Job& entry) try {
  entry.claims.push_back({parse_rule(text)});
} catch (const InputError&) {
  entry.general_rules.emplace_back(text);
}

class ListingReader {
 public:
  /// Returns what the line has for the rule language.
  std::string read(std::string_view whole, std::string_view next, const std::string& origin) {
    std::string_view line = trim(whole);
    const size_t indent = line.data() - whole.data();
    // An export has its call in a comment, and an id may look like one.
    const bool is_title = is_export(next) || (line.find(kOnMesh) != kNowhere && indent == 0 &&
                                              (has_verdict(next) || is_remark(next)));
    if (line.empty() || (is_comment(line) && !is_title)) return "";
    if (indent <= block_indent_) block_ = Block::None;
    if (block_ == Block::Cause || (is_remark(line) && !is_title)) return "";
    if (matches(line, "and for (*") || matches(line, "such as (*")) {
      read_instance(line.substr(line.find('(')), pin(origin));
      open(Block::Example, indent - (line[0] == 's' && indent > 0 ? 1 : 0));
      return "";
    }
    if (block_ == Block::Example) {
      add_columns(line);
      return "";
    }
    if (matches(line, "inconclusive *")) open(Block::Cause, indent);
    if (is_comment(line) && is_export(next)) line = trim(line.substr(line[0] == '#' ? 1 : 2));
    const size_t start = operator_in(line);
    if (start != kNowhere && !is_export(line) && (is_title || start < line.find('#'))) {
      return read_title(line, start, origin) ? "" : std::string(indent + start, ' ') + op_;
    }
    return is_comment(trim(whole)) ? "" : read_rule(whole);
  }

  std::vector<Job> take() {
    std::erase_if(pinned_, std::not_fn(&Job::has_rules));
    return std::move(pinned_);
  }

 private:
  /// Lines that belong to a less indented one: an example's rules, or why a rule is inconclusive.
  enum class Block : uint8_t { None, Example, Cause };

  void open(Block block, size_t indent) {
    block_ = block;
    block_indent_ = indent;
  }

  Job& pin(const std::string& origin) {
    if (op_.empty()) throw InputError("expected an operator's full name before its calls");
    return pinned_.emplace_back(Job{.op = op_, .origin = origin});
  }

  /// Returns whether the title has a call.
  bool read_title(std::string_view line, size_t start, const std::string& origin) {
    const size_t bracket = line.find('(', start);
    op_ = line.substr(start, bracket - start);
    under_call_ = bracket != kNowhere;
    if (!under_call_) return false;
    Job& entry = pin(origin);
    if (start > 0) entry.id = line.substr(0, start - 2);
    read_instance(line.substr(bracket), entry);
    return true;
  }

  std::string read_rule(std::string_view whole) {
    std::string text = without_verdict(whole);
    const std::string_view line = trim(text);
    const std::string_view code = is_export(line) ? line : trim(line.substr(0, line.find('#')));
    // What has no arrow is a heading, or else the rule language says what is wrong with it.
    if (code.find("->") == kNowhere && code.find("\u2192") == kNowhere) {
      under_call_ = false;
      op_.clear();
    }
    if (is_export(line) && (!under_call_ || pinned_.back().has_rules())) {
      throw InputError("expected the call of this rule on the line above it");
    }
    if (under_call_) {
      add_rule(code, pinned_.back());
      return "";
    }
    return text;
  }

  /// "-" marks a rule that the example lacks, and "+" one that only it has.
  void add_columns(std::string_view line) {
    while (!line.empty()) {
      std::string_view item = line.substr(0, line.find("   "));
      line = trim(line.substr(item.size()));
      if (item.starts_with("+ ")) item.remove_prefix(2);
      if (!item.starts_with("- ")) add_rule(item, pinned_.back());
    }
  }

  std::vector<Job> pinned_;
  std::string op_;
  bool under_call_ = false;
  Block block_ = Block::None;
  size_t block_indent_ = 0;
};

}  // namespace

RuleListing parse_listing(std::string_view text, std::string_view source) {
  const std::vector<std::string_view> lines = split(text, '\n');
  ListingReader reader;
  std::string general;
  for (size_t i = 0; i < lines.size(); ++i) {
    const std::string origin = fmt::format("{}:{}", source, i + 1);
    std::string_view next;
    for (size_t j = i + 1; j < lines.size() && next.empty() && !trim(lines[i]).empty(); ++j)
      next = trim(lines[j]);
    // `discover` breaks a long guard after `if` or `and`. The lines that follow keep their numbers.
    std::string line(lines[i]);
    std::string ends = "\n";
    const auto goes_on = [&] {
      return line.find('#') == kNowhere &&
             (trim(line).ends_with(" and") || trim(line).ends_with(" if"));
    };
    for (; goes_on() && i + 1 < lines.size(); ends += '\n')
      line = fmt::format("{} {}", line.substr(0, line.find_last_not_of(" \t\r") + 1),
                         trim(lines[++i]));
    general += within(origin, [&] { return reader.read(line, next, origin); }) + ends;
  }
  return {std::move(general), reader.take()};
}

}  // namespace shardcheck
