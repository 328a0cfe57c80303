// Sortable tables, of call sites and of the run, and the histograms.

const ROWS_AT_ONCE = 12;
const SITE_NAME_ROOM = 42;
const collator = new Intl.Collator("en", { numeric: true });

/**
 * Numbers within texts are compared as numbers, and what was not measured is less than 0.
 * @param {CellValue} a
 * @param {CellValue} b
 */
function compareValues(a, b) {
  if (typeof a === "string" || typeof b === "string") return collator.compare(String(a), String(b));
  return (a === null ? -1 : a) - (b === null ? -1 : b);
}

/** @template Row */
class Table {
  /**
   * @param {Column<Row>[]} columns
   * @param {Row[]} rows
   * @param {number} sorted the column to sort by at first, or -1
   */
  constructor(columns, rows, sorted) {
    this.columns = columns;
    this.rows = rows;
    this.sorted = sorted;
    this.descends = true;
    this.room = ROWS_AT_ONCE;
    this.headings = columns.map((column, i) => this.heading(column, i));
    this.body = html("tbody", {});
    this.more = html("button", { type: "button", class: "more" });
    this.more.addEventListener("click", () => {
      this.room = Infinity;
      this.draw();
    });
    this.element = html("div", { class: "card" },
      html("div", { class: "table" },
        html("table", {}, html("thead", {}, html("tr", {}, ...this.headings)), this.body)),
      this.more);
    this.draw();
  }

  /**
   * @param {Column<Row>} column
   * @param {number} index
   */
  heading(column, index) {
    const button = html("button", { type: "button" }, column.title);
    button.addEventListener("click", () => {
      this.descends = this.sorted === index ? !this.descends : Boolean(column.format);
      this.sorted = index;
      this.draw();
    });
    return html("th", { scope: "col", class: column.format ? "amount" : "" }, button);
  }

  sortedRows() {
    if (this.sorted < 0) return this.rows;
    const { value } = this.columns[this.sorted];
    const sign = this.descends ? -1 : 1;
    return [...this.rows].sort((a, b) => sign * compareValues(value(a), value(b)));
  }

  /**
   * @param {Column<Row>} column
   * @param {Row} row
   * @param {number} most of the column that is sorted by
   */
  cell(column, row, most) {
    const value = column.value(row);
    if (value === null) return html("td", { class: "amount unmeasured" }, NOT_MEASURED);
    if (!column.format || typeof value === "string")
      return html("td", {}, column.cell ? column.cell(row) : String(value));
    const share = column === this.columns[this.sorted] ? formatShare(value, most) : "0%";
    return html("td", {
      class: value ? "amount" : "amount zero",
      title: formatNumber(value),
      style: `--share:${share}`,
    }, column.format(value));
  }

  draw() {
    const rows = this.sortedRows();
    const sorted = this.columns[this.sorted];
    const most = sorted ? Math.max(...rows.map((row) => Number(sorted.value(row)))) : 0;
    const order = this.descends ? "descending" : "ascending";
    this.headings.forEach((heading, i) =>
      heading.setAttribute("aria-sort", i === this.sorted ? order : "none"));
    this.body.replaceChildren(...rows.slice(0, this.room).map((row) =>
      html("tr", {}, ...this.columns.map((column) => this.cell(column, row, most)))));
    if (!rows.length)
      this.body.append(html("tr", {}, html("td", { colspan: this.columns.length }, "No match")));
    this.more.hidden = rows.length <= this.room;
    this.more.textContent = `Show all ${formatNumber(rows.length)}`;
  }
}

/**
 * @param {string} title
 * @param {Bucket[]} buckets
 */
function histogramView(title, buckets) {
  const most = Math.max(...buckets.map(({ count }) => count));
  return html("div", { class: "card histogram" },
    html("table", {},
      html("tr", {}, html("th", { colspan: 2 }, title),
        html("th", { class: "amount" }, "Blocks"), html("th", { class: "amount" }, "Bytes")),
      ...buckets.map(({ label, count, bytes }) => html("tr", {},
        html("td", {}, label),
        html("td", { class: "bar" }, html("div", { style: `width:${formatShare(count, most)}` })),
        html("td", { class: "amount" }, formatNumber(count)),
        html("td", { class: "amount" }, formatBytes(bytes))))));
}

/** @param {Site | MappingSite} site */
function shownName(site) {
  const { name, place } = report.frames[site.frame];
  return `${briefName(name, SITE_NAME_ROOM)} ${place}`;
}

/**
 * @param {Profile} profile
 * @param {FlameView | null} flameView
 */
function showSites({ sites, site_count: count, sizes, lifetimes }, flameView) {
  /** @param {Site} site */
  const siteLink = ({ frame }) => {
    const link = html("a", { href: "#flame" }, frameView(frame, SITE_NAME_ROOM));
    link.addEventListener("click", (event) => {
      const { weight } = table.columns[table.sorted];
      event.preventDefault();
      if (flameView) flameView.showCallers(report.frames[frame], [weight || "total", "count"]);
    });
    return link;
  };
  /** @type {Table<Site>} */
  const table = new Table([
    { title: "Call site", value: shownName, cell: siteLink },
    { title: "At the peak", value: (s) => s.peak_bytes, format: formatBytes, weight: "peak" },
    { title: "Allocations", value: (s) => s.allocations, format: formatNumber, weight: "count" },
    { title: "Allocated", value: (s) => s.allocated_bytes, format: formatBytes },
    { title: "Short-lived", value: (s) => s.short_lived, format: formatNumber },
    { title: "Realloc chain", value: (s) => s.longest_realloc_chain, format: formatNumber },
    { title: "Steady growth", value: (s) => s.growth_bytes, format: formatBytes },
    { title: "At the end", value: (s) => s.unfreed_bytes, format: formatBytes, weight: "live" },
  ], sites, 1);
  byId("site-table").append(table.element);
  onSearch("site-search", (matches) => {
    table.rows = sites.filter((site) => !matches || matches(frameText(site.frame)));
    table.draw();
  });
  if (count > sites.length)
    byId("site-note").append(`Of ${formatNumber(count)} sites, these lead in some column.`);
  byId("histograms").append(histogramView("Size", sizes), histogramView("Lifetime", lifetimes));
}

/** @param {MappingSite[]} mappings */
function showFootprint(mappings) {
  const parts = report.resident_parts;
  const whole = parts.reduce((sum, { bytes }) => sum + bytes, 0);
  fill(byId("footprint"), {}, [
    parts.length > 0 && new Table([
      { title: `When ${formatBytes(whole)} was resident`, value: (p) => capitalised(p.label) },
      { title: "Size", value: (p) => p.bytes, format: formatBytes },
      { title: "Share", value: (p) => p.bytes, format: (bytes) => formatShare(bytes, whole) },
    ], parts, 1).element,
    mappings.length > 0 && new Table([
      { title: "Call of mmap", value: shownName, cell: (s) => frameView(s.frame, SITE_NAME_ROOM) },
      { title: "At their peak", value: (s) => s.peak_bytes, format: formatBytes },
      { title: "Calls", value: (s) => s.count, format: formatNumber },
      { title: "Mapped in all", value: (s) => s.bytes, format: formatBytes },
      { title: "At the end", value: (s) => s.unfreed_bytes, format: formatBytes },
    ], mappings, 1).element,
  ]);
}

/**
 * @template Row
 * @param {string} title
 * @param {Row[]} rows
 * @param {number} count of which `rows` are the first
 * @param {Column<Row>[]} columns
 */
function addRunTable(title, rows, count, columns) {
  if (!rows.length) return;
  fill(byId("run"), {}, [
    html("div", { class: "heading" }, html("h2", {}, title)),
    new Table(columns, rows, -1).element,
    count > rows.length &&
      html("p", { class: "note" }, `${rows.length} of ${formatNumber(count)}.`),
  ]);
}

/** @param {Process} process */
function processState({ mode, gated, unrecorded, exit_status: status, summary }) {
  return [
    unrecorded ? "not recorded" : `${mode} mode`,
    status !== null && `exit status ${status}`,
    !unrecorded && summary.lost_bytes === null && "no leak scan",
    !gated && "not gated",
  ].filter(Boolean).join(", ");
}

function showRun() {
  /** @type {(key: keyof Summary) => (process: Process) => CellValue} */
  const figure = (key) => (process) => (process.unrecorded ? null : process.summary[key]);
  addRunTable("Processes", report.processes, report.process_count, [
    { title: "Command", value: (p) => p.command,
      cell: (p) => html("span", { class: "frame", title: p.command }, p.command) },
    { title: "State", value: processState },
    { title: "PID", value: (p) => p.pid || "", format: String },
    { title: "Allocations", value: figure("allocations"), format: formatNumber },
    { title: "Peak", value: figure("peak_bytes"), format: formatBytes },
    { title: "Lost", value: figure("lost_bytes"), format: formatBytes },
    { title: "Errors", value: figure("errors"), format: formatNumber },
  ]);
  addRunTable("Suppressions", report.suppressions, report.suppression_count, [
    { title: "Rule", value: (rule) => rule.rule },
    { title: "From", value: (rule) => `${rule.file}:${rule.line}` },
    { title: "Blocks", value: (rule) => rule.count, format: formatNumber },
    { title: "Bytes", value: (rule) => rule.bytes, format: formatBytes },
  ]);
  addRunTable("Fixed, or not reached in this run", report.fixed, report.fixed_count, [
    { title: "Function", value: (entry) => entry.function || "" },
    { title: "Kind", value: (entry) => entry.kind },
    { title: "Blocks", value: (entry) => entry.count, format: formatNumber },
    { title: "Bytes", value: (entry) => entry.bytes, format: formatBytes },
  ]);
}
