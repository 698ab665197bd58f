#pragma once

#include <vector>

#include "cli/command.h"

namespace shardcheck {

Command models_command();
Command discover_command();
Command check_command();
Command audit_command();
Command replay_command();
Command list_command();
Command lookup_command();
Command export_command();
Command diff_command();
Command merge_command();

/// In the order of `--help`.
inline std::vector<Command> all_commands() {
  return {
      discover_command(),  //
      check_command(),     //
      audit_command(),     //
      models_command(),    //
      replay_command(),    //
      list_command(),      //
      lookup_command(),    //
      export_command(),    //
      diff_command(),      //
      merge_command(),     //
  };
}

}  // namespace shardcheck
