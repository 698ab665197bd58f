"""The HTML, JUnit and Markdown views, each read by a real parser."""

import html
import json
import re
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from markdown_it import MarkdownIt

from cli_support import load, mean_claim, rejected_claim, run, save, tensor

HOSTILE = (
    "</script></td><img src=x onerror=\"document.title='run'\">]]>&amp; \\| `a` ``b`` | "
    "[link](x) @name **bold**\n# heading\x1b[31m\x01\uffff é"
)
NEG = {"id": "neg", "op": "neg", "args": {"self": tensor(4)}, "rule": "P(sum) -> P(sum)"}
ABS = {**NEG, "id": "abs", "op": "abs", "rule": "S(0) -> S(0)"}


def view(flag, claims, *flags):
    return run("check", save("claims.json", claims), flag, "-", *flags, status=None).stdout


PROBE = """<script>{
  const all = (selector) => [...document.querySelectorAll(selector)];
  const visible = () => all("#operators > tbody > tr").filter((row) => row.offsetHeight)
    .map((row) => row.querySelector("summary").textContent);
  const type = (text) => {
    all("#search")[0].value = text;
    all("#search")[0].dispatchEvent(new Event("input"));
    return visible();
  };
  const answer = JSON.stringify(EXPRESSION);
  document.documentElement.innerHTML = "<output></output>";
  all("output")[0].textContent = answer;
}</script>"""


def in_browser(page, expression):
    """The value of a JavaScript expression in the page, as headless Chromium has loaded it."""
    path = Path("page.html").resolve()
    path.write_text(page + PROBE.replace("EXPRESSION", expression), encoding="utf-8")
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--user-data-dir=profile"]
    browser.append("--window-size=1300,900")
    offline = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND"]
    # Chromium keeps a socket in TMPDIR, and a test's own folder is too long a path for one.
    command = ["env", "-u", "TMPDIR", *browser, *offline, "--dump-dom", path.as_uri()]
    dom = subprocess.check_output(command, text=True, timeout=200)
    return json.loads(html.unescape(re.search("<output>(.*)</output>", dom)[1]))


def test_the_page_lists_findings_first_searches_and_draws_counterexamples():
    page = view("--html", [ABS, NEG, rejected_claim(), mean_claim(3, id=HOSTILE)])
    seen = in_browser(
        page,
        """{
          order: visible(),
          colours: all(".strip").map((strip) => [...strip.querySelectorAll("td")]
            .map((cell) => getComputedStyle(cell).backgroundColor)),
          marked: all("td").filter((cell) => getComputedStyle(cell).outlineStyle != "none").length,
          heading: all("h3")[0].textContent,
          foreign: all("img, [src], [href]").length,
          by_name: type("NEG"), by_rule: type("p(avg) mean"), by_nothing: type("zzz"),
          findings: (type(""), all("#only")[0].click(), visible()),
        }""",
    )
    mean, mm = "aten.mean.dim", "aten.mm.default"
    assert seen["order"] == [mean, mm, "aten.abs.default", "aten.neg.default"]
    assert (seen["by_name"], seen["by_rule"]) == (["aten.neg.default"], [mean])
    assert (seen["by_nothing"], seen["findings"]) == ([], [mean, mm])

    full, first_rank, second_rank, _ = seen["colours"]
    assert first_rank[0] != second_rank[0]
    assert full == [first_rank[0]] * 6 + [second_rank[0]] * 3
    assert seen["marked"] == 2, "one element, in the recombined and in the expected result"

    assert seen["heading"].startswith(HOSTILE[: HOSTILE.index("\x1b")])
    assert seen["foreign"] == 0


def test_the_page_shows_all_of_a_wide_counterexample():
    values = [(index + 1) * -1.2345678e-7 for index in range(18)]
    args = {"self": tensor(3, 6, dtype="float64", values=values), "dim": [0]}
    page = view("--html", [mean_claim(3, args=args)])
    assert in_browser(page, 'all(".example").map((e) => e.scrollWidth - e.clientWidth)') == [0]


def large_report(operators):
    """Five results for each operator, of which one has a counterexample."""
    claims = save("claims.json", [mean_claim(rows) for rows in (2, 4, 5, 6, 8)])
    run("check", claims, "--json", "small.json", status=1)
    small = load("small.json")
    results = [
        {**r, "op": f"aten.op{i}.default"} for i in range(operators) for r in small["results"]
    ]
    results = [{**result, "job": job} for job, result in enumerate(results)]
    return save("large.json", {**small, "jobs": len(results), "results": results})


def test_the_page_lays_out_few_counterexamples_of_a_large_report():
    page = run("merge", large_report(1000), "--html", "-", status=1).stdout
    seen = in_browser(page, '[visible().length, all("[open] .example").length, type("op777.")]')
    assert seen == [1000, 3, ["aten.op777.default"]]
    assert len(page) < 5_000_000


def test_junit_has_a_case_for_each_claim():
    run("check", save("old.json", [mean_claim(7)]), "--json", "known.json", status=1)
    claims = [mean_claim(4), mean_claim(5, id=HOSTILE), rejected_claim(), mean_claim(7), NEG, NEG]
    [suite] = ElementTree.fromstring(view("--junit", claims, "--baseline", "known.json"))
    outcomes = [[child.tag for child in case] for case in suite]
    assert outcomes == [[], ["failure"], ["error"], ["skipped"], [], []]
    assert [suite.get(key) for key in ("tests", "failures", "errors", "skipped")] == list("6111")
    assert len({case.get("name") for case in suite}) == 6
    assert suite[1].get("name").startswith(HOSTILE[: HOSTILE.index("\n")])
    assert "recombined" in suite[1][0].text


def test_junit_has_only_the_attributes_that_jenkins_allows():
    root = ElementTree.fromstring(view("--junit", [mean_claim(4), mean_claim(5)]))
    totals = {"name", "tests", "failures", "errors", "time"}
    allowed = {"testsuites": totals, "testsuite": totals | {"skipped"}}
    allowed |= {"testcase": {"name", "classname", "time"}, "failure": {"message", "type"}}
    for element in root.iter():
        assert set(element.attrib) <= allowed[element.tag]


def test_markdown_keeps_names_as_text():
    def elements(name):
        text = view("--markdown", [mean_claim(5, id=name)])
        return re.findall(r"<(\w+)", MarkdownIt("commonmark").enable("table").render(text))

    assert elements(HOSTILE) == elements("plain")
    assert elements("plain").count("td") == 4


def test_markdown_names_new_and_fixed_findings():
    old = save("old.json", [mean_claim(4, expect="refuted"), mean_claim(5)])
    run("check", old, "--json", "known.json", status=1)
    claims = [mean_claim(4), mean_claim(5), mean_claim(7)]
    new, fixed = view("--markdown", claims, "--baseline", "known.json").split("### Fixed")
    assert "1 new finding\n" in new
    assert "mean-7" in new
    assert "mean-5" not in new
    assert "mean-4" in fixed


def test_markdown_of_a_large_report_fits_a_pull_request():
    text = run("merge", large_report(1000), "--markdown", "-", status=1).stdout
    assert "1000 findings" in text
    assert "980 more" in text
    assert len(text) < 10_000


def test_names_cannot_steer_the_terminal():
    done = run("check", save("claims.json", [mean_claim(5, id=HOSTILE)]), status=1)
    refused = run("check", save("claims.json", [mean_claim(5, op=HOSTILE)]), status=2)
    for text in (done.stdout, refused.stderr):
        assert "\x1b" not in text
        assert "\\x1b[31m" in text
