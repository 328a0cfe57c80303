// The verdict, and each section that has something to show.

/**
 * @param {string} label
 * @param {string | null} value null if it was not measured
 * @param {string} detail
 * @param {boolean} isBad
 */
function figureView(label, value, detail, isBad = false) {
  const hasFigures = report.coverage.checked !== "nothing";
  const figure = value !== null && hasFigures ? html("b", {}, value)
    : html("b", { class: "unmeasured" }, NOT_MEASURED);
  return html("div", isBad ? { class: "bad" } : {},
    html("dt", {}, label), html("dd", {}, figure, hasFigures && detail));
}

/** @param {Summary} summary */
function figuresView(summary) {
  const { lost_bytes: lost, lost_blocks: blocks, errors } = summary;
  const guarded = report.processes.some(({ gated, mode }) => gated && mode === "debug");
  return html("dl", { class: "card figures" },
    figureView("Heap errors", formatNumber(errors), guarded ? "" : "without guards", errors > 0),
    lost === null ? figureView("Lost", null, "no leak scan")
      : figureView("Lost", formatBytes(lost), formatCount(blocks || 0, "block"), Boolean(blocks)),
    figureView("At the end", formatBytes(summary.unfreed_bytes),
      formatCount(summary.unfreed_blocks, "block")),
    figureView("Peak", formatBytes(summary.peak_bytes), ""),
    summary.peak_rss_bytes !== null && figureView("Resident", formatBytes(summary.peak_rss_bytes),
      summary.peak_mapped_bytes ? `${formatBytes(summary.peak_mapped_bytes)} mapped` : ""),
    figureView("Allocations", formatNumber(summary.allocations),
      `${formatBytes(summary.allocated_bytes)} in all`));
}

/** Of several processes, the one that the verdict is most about. */
function programView() {
  const { processes, findings, process_count: count } = report;
  const worst = findings.find(({ gated }) => gated);
  const process = processes.find(({ command }) => worst && command === worst.command) ||
    processes.find(({ gated, unrecorded }) => gated && unrecorded) ||
    processes.find(({ gated }) => gated) || processes[0];
  return process && html("p", { class: "program" },
    count > 1 && html("a", { href: "#run" }, `${formatNumber(count)} processes`),
    count > 1 && (worst && worst.command === process.command ? "; the first finding is in "
      : ", among them "),
    html("code", {}, process.command), processState(process));
}

function showVerdict() {
  const { checked, unchecked } = report.coverage;
  const hasWindow = report.call_trees.some(({ weights }) => weights.includes("window"));
  /** @type {(kind: string, text: string) => HTMLElement} */
  const notice = (kind, text) => html("p", { class: `notice ${kind}` }, text);
  fill(byId("verdict"), {}, [
    html("h1", {}, html("span", { class: `badge ${report.verdict}` }, report.verdict), " ",
      capitalised(document.title.replace(/^\w+: /, ""))),
    programView(),
    ...report.budgets.map(({ text, exceeded }) => notice(exceeded ? "fail" : "pass", text)),
    ...report.incomplete.map((text) => notice("incomplete", `Not measured: ${text}`)),
    figuresView(report.summary),
    html("p", { class: "note" }, `Checked: ${checked}.`,
      unchecked.length > 0 && ` Not checked: ${unchecked.join("; ")}.`),
    hasWindow && html("p", { class: "note" },
      "Leaks are those of the window that was asked for. The figures cover the whole run."),
    !report.profile && html("p", { class: "note" }, "JSON reports bring no heap profile."),
  ]);
}

/**
 * @template View
 * @param {string} id
 * @param {() => View} show
 */
function addSection(id, show) {
  byId(id).hidden = false;
  byId("contents").append(html("a", { href: `#${id}` }, byId(id).dataset.name || ""));
  return show();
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
  const flames = flamesOfReport();
  followTheme();
  byId("plain").remove();
  byId("page").hidden = false;
  showVerdict();
  if (report.findings.length) addSection("findings", showFindings);
  if (profile && profile.timeline.samples.length)
    addSection("timeline", () => showTimeline(profile.timeline));
  if (profile && profile.sites.length) addSection("holders", () => showHolders(profile.holders));
  const flameView = flames.length ? addSection("flame", () => showFlames(flames)) : null;
  if (profile && profile.sites.length) addSection("sites", () => showSites(profile, flameView));
  const mappings = profile ? profile.mappings : [];
  if (report.resident_parts.length || mappings.length)
    addSection("footprint", () => showFootprint(mappings));
  addSection("run", showRun);
}

main();
