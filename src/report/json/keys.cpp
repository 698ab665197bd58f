#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <set>

#include "base/split.h"
#include "base/text.h"
#include "report/json.h"
#include "report/json/read.h"

namespace shardcheck::json {
namespace {

struct Meaning {
  std::string_view name;
  /// What else people and other tools call it, as `squeezed` gives it.
  std::string_view words;
};

constexpr auto kKeys = std::to_array<Meaning>({
    {"op", "ops operator operation opname operatorname atenop opoverload overload"},
    {"args",
     "kwargs kwds kw keywords keywordargs arguments params parameters inputs operands attrs "
     "attributes opargs opkwargs inputargs callargs sampleinputs exampleinputs inputshapes"},
    {"mesh",
     "meshes worldsize world ranks nranks numranks nproc nprocs nprocpernode devices ndevices "
     "numdevices devicecount numgpus ngpus numshards numpartitions devicemesh meshshape meshsize "
     "meshsizes meshdims meshaxes devicemeshshape axissizes tpsize tpdegree dpsize"},
    {"rule",
     "claim claims strategy strategies sharding shardings shardingrule shardingstrategy "
     "opstrategy generalrule generalrules"},
    {"expect",
     "expected expectation except expectedverdict expectedresult expectedfailure expectfail "
     "verdict xfail shouldfail shouldhold shouldpass holds"},
    {"placements", "inputplacements inplacements outputplacements outplacements"},
    {"id", "ids"},
    {"program_steps", "programsteps"},
    {"made_in", "madein"},
});

constexpr auto kFlags = std::to_array<Meaning>({
    {"--trials", "trials numtrials ntrials"},
    {"--samples", "samples numsamples nsamples"},
    {"--rtol", "rtol tolerance"},
    {"--atol", "atol"},
    {"--partials", "partials"},
});

/// Notes that are one slip away from a key, or that some operator has as an argument.
constexpr std::string_view kPlainNotes = "rules role expert source";
/// These only describe a call that has `args`. Without it they were meant to pin the call.
constexpr std::string_view kDescriptions = "shape shapes dtype dtypes tensors";

/// Other tools nest their keys under these.
constexpr std::string_view kSettings = "settings options opts config configuration";

/// "worldsize" for "world_size", "World Size" and "worldSize".
std::string squeezed(std::string_view key) {
  std::string word = lowercase(trim(key));
  std::erase_if(word,
                [](char c) { return std::string_view("_-.: ").find(c) != std::string::npos; });
  return word;
}

bool is_among(std::string_view word, std::string_view words) {
  return std::ranges::count(split(words, ' '), word) != 0;
}

/// One slip turns a short word into many others, so that must be longer to allow for it.
bool means(const std::string& word, const Meaning& meaning, size_t shortest_name) {
  constexpr size_t kShortestWord = 8;
  const auto is_near = [&](std::string_view other, size_t shortest) {
    return word == other || (other.size() >= shortest && edit_distance(word, other) == 1);
  };
  return is_near(meaning.name, shortest_name) ||
         std::ranges::any_of(split(meaning.words, ' '),
                             [&](std::string_view other) { return is_near(other, kShortestWord); });
}

/// `"num_procs": 3`, `"tp": 4`. A lone `rank` says where a call was recorded.
bool counts_ranks(const std::string& word, const Node& value) {
  constexpr std::string_view kStems =
      "mesh rank world proc worker gpu device shard parallel groupsize replica partition node";
  const auto is_in_word = [&](std::string_view stem) {
    return word.find(stem) != std::string::npos;
  };
  return value.is_number_integer() && !is_among(word, "rank localrank device") &&
         (is_among(word, "tp dp cp ep sp") || std::ranges::any_of(split(kStems, ' '), is_in_word));
}

void refuse_near_miss(const Node& entry, const std::string& typed, const Node& value) {
  const std::string word = squeezed(typed);
  const bool pinned = find(entry, "args") != nullptr;
  // An array of these is the data of a recorded run.
  if (value.is_array() && (word == "expected" || (word == "inputs" && pinned))) return;
  const auto refuse = [&](std::string_view meant) {
    throw InputError(fmt::format(
        "an entry has no '{0}'; did you mean '{1}'? If it is a note, call it 'note_{0}'", typed,
        meant));
  };
  if (!pinned && is_among(word, kDescriptions)) refuse("args");
  const bool has_settings = value.is_object() && is_among(word, kSettings);
  for (const Meaning& key : kKeys) {
    if (has_settings && find(value, key.name) != nullptr) refuse(key.name);
    const bool lacks_op = key.name == "op" && find(entry, "op") == nullptr;
    if (means(word, key, lacks_op ? 2 : 4)) refuse(key.name);
  }
  if (counts_ranks(word, value)) refuse("mesh");
  for (const Meaning& flag : kFlags) {
    if (!is_among(word, flag.words)) continue;
    throw InputError(fmt::format(
        "an entry has no '{}'; did you mean the flag {}, or an item of 'args'?", typed, flag.name));
  }
}

}  // namespace

bool means_argument(std::string_view key, std::string_view name) {
  const std::string word = squeezed(key);
  if (is_among(name, "dim dims") && is_among(word, "dim dims axis axes")) return true;
  return means(word, {squeezed(name), ""}, 5);
}

std::vector<std::string> note_keys(const Node& entry) {
  std::vector<std::string> notes;
  std::set<std::string> seen;
  for (const auto& [typed, value] : members_of(entry)) {
    const std::string key = lowercase(trim(typed));
    if (std::ranges::find(kKeys, key, &Meaning::name) != kKeys.end()) {
      if (!seen.insert(key).second) throw InputError(fmt::format("the key '{}' is repeated", key));
    } else if (!is_among(key, kPlainNotes)) {
      refuse_near_miss(entry, typed, value);
      notes.push_back(typed);
    }
  }
  return notes;
}

}  // namespace shardcheck::json
