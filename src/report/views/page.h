#pragma once

#include <string_view>

/// The fixed parts of the HTML report.
namespace shardcheck::views {

inline constexpr std::string_view kStyleSheet = R"css(
:root { color-scheme: light dark; --ink: #1c2330; --faint: #5d6879; --paper: #fff; --panel: #f5f7fa;
  --line: #d9dee6; --good: #17733f; --bad: #c21f30; --warn: #8f5a00; --tint: 86% }
@media (prefers-color-scheme: dark) {
  :root { --ink: #e4e8ef; --faint: #9aa5b6; --paper: #14181f; --panel: #1d232d; --line: #364050;
    --good: #5fd08e; --bad: #ff7b86; --warn: #e8b554; --tint: 27% } }
body { margin: 0 auto; padding: 24px; max-width: 1100px; color: var(--ink); background: var(--paper);
  font: 15px/1.45 system-ui, sans-serif; overflow-wrap: anywhere }
h1 { margin: 0; font-size: 22px } h2, h3 { margin: 14px 0 4px; font-size: 14px }
p { margin: 4px 0 } small, i, .faint { color: var(--faint); font-style: normal }
code, pre, .grid, figcaption { font: 13px/1.4 ui-monospace, Menlo, Consolas, monospace }
pre { margin: 6px 0 0; white-space: pre-wrap }
.replay { user-select: all; color: var(--faint) }
.fine { color: var(--good) } .unjudged { color: var(--warn) } .failed { color: var(--bad) }
nav { display: flex; flex-wrap: wrap; gap: 16px; align-items: center; margin: 16px 0 8px }
#search { flex: 1; padding: 8px 12px; font: inherit; border: 1px solid var(--line); border-radius: 6px }
#operators { width: 100%; border-collapse: collapse; table-layout: fixed }
#operators > * > tr > * { padding: 7px 8px; border-bottom: 1px solid var(--line); text-align: right;
  vertical-align: top }
#operators > * > tr > :nth-child(-n+2) { text-align: left }
th { width: 78px; font-size: 13px; color: var(--faint) } th:nth-child(2) { width: auto }
summary { cursor: pointer } ul { margin: 4px 0; padding: 0; list-style: none }
li > b { display: inline-block; min-width: 68px; padding-right: 6px }
.example { margin: 6px -282px 14px 0; padding: 10px 14px; background: var(--panel);
  border: 1px solid var(--line); border-radius: 8px; overflow-x: auto }
@media (max-width: 760px) { .example { margin-right: 0 } #operators > * > tr > :nth-child(n+3) { display: none } }
.strip { display: flex; flex-wrap: wrap; gap: 8px 18px; align-items: center; margin: 8px 0;
  padding-left: 98px }
.strip > b { flex: none; min-width: 64px; margin-left: -98px; padding: 2px 8px; border-radius: 4px; font-size: 13px }
figure { margin: 0; max-width: 100% } .grid { border-collapse: collapse }
.grid td { min-width: 18px; padding: 2px 6px; border: 1px solid var(--line); text-align: right }
.tree { margin-top: 10px } .tree details > :not(summary) { margin-left: 20px }
.tree .wrong { padding: 2px 8px; border-radius: 4px }
.slab { border-top: 3px solid var(--faint) }
.wrong { outline: 2px solid var(--bad); outline-offset: -2px; color: var(--bad); font-weight: 700 }
.r0 { background: hsl(212 80% var(--tint)) } .r1 { background: hsl(38 90% var(--tint)) }
.r2 { background: hsl(145 55% var(--tint)) } .r3 { background: hsl(280 65% var(--tint)) }
.r4 { background: hsl(182 60% var(--tint)) } .r5 { background: hsl(330 70% var(--tint)) }
.r6 { background: hsl(70 60% var(--tint)) } .r7 { background: hsl(245 30% var(--tint)) }
)css";

inline constexpr std::string_view kScript = R"js(
const [search, only, shown] = ["search", "only", "shown"].map((id) => document.getElementById(id));
const rows = [...document.querySelectorAll("#operators > tbody > tr")];
let texts;
function filter() {
  texts ??= rows.map((row) => row.textContent.toLowerCase());
  const words = search.value.toLowerCase().split(/\s+/);
  rows.forEach((row, i) => {
    row.hidden = (only.checked && !row.hasAttribute("data-finding")) ||
      !words.every((word) => texts[i].includes(word));
  });
  shown.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} operators`;
}
search.addEventListener("input", filter);
only.addEventListener("change", filter);
)js";

}  // namespace shardcheck::views
