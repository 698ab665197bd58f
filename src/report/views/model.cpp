#include "report/views/model.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "report/escape.h"

namespace shardcheck::views {
namespace {

constexpr size_t kMostTensors = 8;
constexpr size_t kMostInputs = 3;
constexpr size_t kLongestValues = 160;

std::string label_of(const WrongTensor& tensor) {
  if (tensor.kind == "gradient") return tensor.name + ".grad";
  return tensor.kind == "update" ? tensor.name + " after the step" : tensor.name;
}

std::string error_of(const WrongTensor& tensor) {
  const double percent = 100 * tensor.error;
  return percent < 10 ? fmt::format("{:.2g}% off", percent) : fmt::format("{:.0f}% off", percent);
}

bool is_inside(std::string_view name, std::string_view module) {
  return module.empty() ||
         (name.starts_with(module) && name.substr(module.size()).starts_with('.'));
}

class ModuleTree {
 public:
  explicit ModuleTree(const ModelFault& fault) : fault_(fault), left_(fault.modules) {}

  /// The next module, with all that lies inside it.
  std::string draw(std::string_view parent) {
    const ModuleName& module = left_.front();
    left_ = left_.subspan(1);
    std::string children;
    while (!left_.empty() && is_inside(left_.front().name, module.name))
      children += draw(module.name);
    // Those of the modules inside have been taken.
    std::string marks;
    for (const WrongTensor& tensor : fault_.tensors) {
      if (!is_inside(tensor.name, module.name) || std::ranges::count(drawn_, &tensor) > 0) continue;
      drawn_.push_back(&tensor);
      marks += fmt::format("<p class=failed>{}</p>",
                           escape_markup(fmt::format("{} ({}) {}", label_of(tensor),
                                                     error_of(tensor), tensor.diagnosis)));
    }
    const bool is_origin = fault_.origin && fault_.origin->module == module.name;
    const bool has_wrong = std::ranges::any_of(fault_.tensors, [&](const WrongTensor& tensor) {
      return is_inside(tensor.name, module.name);
    });
    const std::string title = fmt::format(
        "<code class={}>{}</code> <small>{}</small>{}", has_wrong ? "failed" : "faint",
        escape_markup(module.name.substr(parent.empty() ? 0 : parent.size() + 1)),
        escape_markup(module.type), is_origin ? " <b class=wrong>the fault begins here</b>" : "");
    if (children.empty() && marks.empty()) return "<div>" + title + "</div>";
    const bool is_open =
        fault_.origin ? is_origin || is_inside(fault_.origin->module, module.name) : has_wrong;
    return fmt::format("<details{}><summary>{}</summary>{}{}</details>", is_open ? " open" : "",
                       title, marks, children);
  }

 private:
  const ModelFault& fault_;
  std::span<const ModuleName> left_;
  std::vector<const WrongTensor*> drawn_;
};

void add_tensors(std::vector<Row>& rows, const ModelFault& fault, bool in_full) {
  const size_t count = fault.tensors.size();
  const auto shown =
      std::span(fault.tensors).first(in_full ? count : std::min(count, kMostTensors));
  size_t width = 0;
  for (const WrongTensor& tensor : shown) width = std::max(width, label_of(tensor).size());
  std::string label = "wrong";
  for (const WrongTensor& tensor : shown) {
    rows.push_back(
        {std::exchange(label, ""), fmt::format("{:{}}  {:>8}  {}", label_of(tensor), width,
                                               error_of(tensor), tensor.diagnosis)});
  }
  if (shown.size() < count)
    rows.push_back(
        {"", fmt::format("and {} more, which a saved report lists", count - shown.size())});
  if (count > 0 && std::cmp_greater(fault.compared, count)) {
    rows.push_back({"right", count_of(fault.compared - count, "other tensor")});
  }
}

}  // namespace

std::vector<Row> model_rows(const Counterexample& example, bool in_full) {
  std::vector<Row> rows;
  add_tensors(rows, example.fault.value(), in_full);
  if (const auto& origin = example.fault->origin) {
    rows.push_back({"origin", fmt::format("{}, in the {} pass of {}", origin->op, origin->pass,
                                          origin->module.empty() ? "the model" : origin->module)});
    if (!origin->file.empty())
      rows.push_back({"", fmt::format("{}:{}", origin->file, origin->line)});
    if (!origin->code.empty()) rows.push_back({"", origin->code});
  }
  for (const Argument& arg :
       std::span(example.call.args).first(std::min(example.call.args.size(), kMostInputs))) {
    if (!arg.value.is<TensorSpec>()) continue;
    const std::string values = format_tensor(arg.value.as<TensorSpec>().values.value());
    // Integers show what set the fault off. Random floats show nothing.
    if (!is_inexact(arg.value.as<TensorSpec>().dtype) && values.size() <= kLongestValues) {
      rows.push_back({"input", arg.name + " = " + values});
    }
  }
  return rows;
}

std::string draw_module_tree(const ModelFault& fault) {
  return fault.modules.empty() ? "" : "<div class=tree>" + ModuleTree(fault).draw("") + "</div>";
}

}  // namespace shardcheck::views
