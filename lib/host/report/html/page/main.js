// The verdict, and each section that has something to show.

/**
 * @param {string} label
 * @param {string} value
 * @param {string} detail
 * @param {boolean} isBad
 */
function figureView(label, value, detail, isBad = false) {
  return html("div", isBad ? { class: "bad" } : {},
    html("dt", {}, label), html("dd", {}, html("b", {}, value), detail));
}

/** @param {Summary} summary */
function figuresView(summary) {
  const { lost_bytes: lost, lost_blocks: blocks, errors } = summary;
  const guarded = report.processes.some(({ gated, mode }) => gated && mode === "debug");
  return html("dl", { class: "card figures" },
    figureView("Heap errors", formatNumber(errors), guarded ? "" : "without guards", errors > 0),
    lost === null ? figureView("Lost", "\u2013", "no leak scan")
      : figureView("Lost", formatBytes(lost), formatCount(blocks || 0, "block"), Boolean(blocks)),
    figureView("At the end", formatBytes(summary.unfreed_bytes),
      formatCount(summary.unfreed_blocks, "block")),
    figureView("Peak", formatBytes(summary.peak_bytes), ""),
    figureView("Allocations", formatNumber(summary.allocations),
      `${formatBytes(summary.allocated_bytes)} in all`));
}

function showVerdict() {
  const [first] = report.processes;
  const others = report.process_count - 1;
  const { checked, unchecked } = report.coverage;
  /** @type {(kind: string, text: string) => HTMLElement} */
  const notice = (kind, text) => html("p", { class: `notice ${kind}` }, text);
  fill(byId("verdict"), {}, [
    html("h1", {}, html("span", { class: `badge ${report.verdict}` }, report.verdict), " ",
      capitalised(document.title.replace(/^\w+: /, ""))),
    first && html("p", { class: "program" }, html("code", {}, first.command), processState(first),
      others > 0 && `, and ${formatNumber(others)} more process${others > 1 ? "es" : ""}`),
    ...report.budgets.map(({ text, exceeded }) => notice(exceeded ? "fail" : "pass", text)),
    ...report.incomplete.map((text) => notice("incomplete", `Not measured: ${text}`)),
    figuresView(report.summary),
    html("p", { class: "note" }, `Checked: ${checked}.`,
      unchecked.length > 0 && ` Not checked: ${unchecked.join("; ")}.`),
    report.flames.some(({ weight }) => weight === "window") && html("p", { class: "note" },
      "Leaks are those of the window that was asked for. The figures cover the whole run."),
    !report.profile && html("p", { class: "note" }, "JSON reports bring no heap profile."),
  ]);
}

/**
 * @param {string} id
 * @param {() => void} show
 */
function addSection(id, show) {
  byId(id).hidden = false;
  byId("contents").append(html("a", { href: `#${id}` }, byId(id).dataset.name || ""));
  show();
}

function followTheme() {
  const root = document.documentElement;
  const system = window.matchMedia("(prefers-color-scheme: dark)");
  root.classList.toggle("dark", system.matches);
  system.addEventListener("change", () => root.classList.toggle("dark", system.matches));
  byId("theme").addEventListener("click", () => root.classList.toggle("dark"));
}

function main() {
  const { profile } = report;
  const flames = report.flames.filter(({ nodes }) => nodes.length);
  followTheme();
  byId("plain").remove();
  byId("page").hidden = false;
  showVerdict();
  if (report.findings.length) addSection("findings", showFindings);
  if (profile && profile.timeline.samples.length)
    addSection("timeline", () => showTimeline(profile.timeline));
  if (flames.length) addSection("flame", () => showFlames(flames));
  if (profile && profile.sites.length) addSection("sites", () => showSites(profile));
  addSection("run", showRun);
}

main();
