// Who keeps the memory alive, and which holders grew.

const STEP_NAME_ROOM = 32;

/** @param {Holder} holder */
function holderText({ root, path }) {
  return [root, ...path.map(frameText)].join(" -> ");
}

/** @param {Holder} holder */
function holderView({ root, path }) {
  /** @type {(frame: FrameIndex, i: number) => Node} */
  const stepView = (frame, i) => (i === path.length - 1 ? frameView(frame, STEP_NAME_ROOM)
    : html("span", { class: "frame", title: frameText(frame) },
      briefName(report.frames[frame].name, STEP_NAME_ROOM) || report.frames[frame].place));
  const [name, sharers] = root.split(/(?=, shared with )/);
  return html("div", { class: "holder" },
    html("span", { class: "root-name" }, html("b", {}, name), sharers || null),
    ...path.map((frame, i) => html("span", { class: "step" }, stepView(frame, i))));
}

/**
 * Gives the function that filters its rows.
 * @param {HolderTable} holders
 * @param {Column<Holder>[]} columns
 */
function addHolderTable({ rows, row_count: count }, columns) {
  const table = new Table([{ title: "Holder", value: holderText, cell: holderView }, ...columns],
    rows, 1);
  fill(byId("holders"), {}, [
    rows.length ? table.element : html("p", { class: "note" }, "None."),
    count > rows.length &&
      html("p", { class: "note" }, `The biggest ${rows.length} of ${formatNumber(count)} paths.`),
  ]);
  /** @param {((text: string) => boolean) | null} matches */
  return (matches) => {
    table.rows = rows.filter((row) => !matches || matches(holderText(row)));
    table.draw();
  };
}

/** @param {Holders} holders */
function showHolders({ retained, growth, advice }) {
  const section = byId("holders");
  if (!retained) {
    byId("holder-search").remove();
    section.append(html("p", { class: "note" }, `${capitalised(advice)}.`));
    return;
  }
  byId("holder-heading").textContent = retained.heading;
  const filters = [addHolderTable(retained, [
    { title: "Kept alive", value: (h) => h.bytes, format: formatBytes },
    { title: "Share", value: (h) => h.bytes, format: (part) => formatShare(part, retained.bytes) },
    { title: "Blocks", value: (h) => h.count, format: formatNumber },
  ])];
  section.append(html("p", { class: "note" },
    "A path leads from a root through the call sites of the blocks on the way. It counts what " +
    "could not be reached without it, and so includes the longer paths that begin with it."));
  if (growth) {
    section.append(html("div", { class: "heading" }, html("h2", {}, growth.heading)));
    filters.push(addHolderTable(growth, [
      { title: "Gained", value: (h) => h.gained_bytes, format: formatBytes },
      { title: "More blocks", value: (h) => h.gained_count, format: formatNumber },
      { title: "Now keeps", value: (h) => h.bytes, format: formatBytes },
    ]));
  }
  onSearch("holder-search", (matches) => filters.forEach((filter) => filter(matches)));
}
