#pragma once

#include <string>

#include "report/report.h"
#include "report/views.h"

namespace shardcheck {

/// An audit's report by cause, as Markdown that reads as well in a terminal as in a pull request.
/// It fits three screens, unless the view is verbose. To keep within that, and within about `limit`
/// characters, it leaves out examples, and then entries.
std::string audit_summary(const Report& report, const View& view, size_t limit = SIZE_MAX);

}  // namespace shardcheck
