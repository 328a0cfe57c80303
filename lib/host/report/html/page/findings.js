// A card for each finding: its stacks and source, and a picture of the damage or of the leak.

const FINDINGS_OPEN = 3;
const FINDINGS_AT_ONCE = 12;
const FRAMES_AT_ONCE = 8;
const GUARD_SIZE = 4;
const DAMAGE_SHOWN = 32;

/** @param {Excerpt} source */
function sourceView({ first, line, lines }) {
  const indent = Math.min(...lines.filter(Boolean).map((text) => text.search(/\S/)));
  return html("pre", { class: "source" }, ...lines.map((text, i) =>
    html("span", first + i === line ? { class: "here" } : {},
      html("i", {}, String(first + i)), text.slice(indent))));
}

/** @param {Stack} stack */
function stackView(stack) {
  const items = stack.frames.map((frame, i) =>
    html("li", {}, frameView(frame), i === stack.site && stack.source && sourceView(stack.source)));
  if (stack.omitted)
    items.push(html("li", { class: "note" }, `and ${formatCount(stack.omitted, "more frame")}`));
  const shown = stack.site + FRAMES_AT_ONCE;
  const rest = items.length > shown + 1 ? items.splice(shown) : [];
  return html("div", { class: "stack" },
    html("h3", {}, capitalised(stack.label)),
    html("ol", {}, ...items),
    rest.length > 0 &&
      html("details", {}, html("summary", {}, "Outer frames"), html("ol", {}, ...rest)));
}

/**
 * The offsets worth drawing, in order: both ends of the block, and the damage.
 * @param {number} size
 * @param {number} offset
 * @param {number} length
 */
function offsetsOfInterest(size, offset, length) {
  const ranges = [
    [-GUARD_SIZE, size <= 24 ? size : 4],
    [size - 4, size + GUARD_SIZE],
    [offset - 2, offset + Math.min(length, DAMAGE_SHOWN) + 2],
    [offset + length - 1, offset + length],
  ];
  const all = ranges.flatMap(([from, to]) => Array.from({ length: to - from }, (_, i) => from + i));
  return [...new Set(all)].sort((a, b) => a - b);
}

/**
 * The block between its guards, byte by byte. A trace keeps the values of damaged bytes only.
 * @param {Finding} finding
 */
function damageView(finding) {
  const { size, offset, kind } = finding;
  if (size === null || offset === null) return null;
  const length = finding.length || 1;
  const values = (finding.damaged_bytes || "").match(/../g) || [];
  const isFreed = kind.endsWith("after-free");
  const parts = ["guard", `${isFreed ? "freed " : ""}${formatNumber(size)}-byte block`, "guard"];
  const rows = parts.map(() => html("div", { class: "cells" }));
  offsetsOfInterest(size, offset, length).forEach((at, i, all) => {
    const row = rows[Number(at >= 0) + Number(at >= size)];
    const value = values[at - offset];
    const isHit = at >= offset && at < offset + length && value !== (isFreed ? "dd" : "fd");
    const skips = i > 0 && all[i - 1] !== at - 1;
    if (skips) row.append(html("span", { class: "gap" }, "\u2026"));
    row.append(html("span", { class: isHit ? "cell hit" : "cell", title: `byte ${at}` },
      html("b", {}, value || (isHit ? "\u00d7" : "")),
      [0, size, offset].includes(at) && html("i", {}, String(at))));
  });
  const caption = kind.endsWith("-free") && !isFreed ? "where the pointer led"
    : values.length ? "damaged, with the values found" : "accessed";
  return html("figure", { class: "damage" },
    html("div", { class: "bytes", role: "img", "aria-label": finding.description },
      ...parts.map((name, i) =>
        html("div", { class: i === 1 ? "block" : "guard" }, html("small", {}, name), rows[i]))),
    html("figcaption", {}, html("span", { class: "swatch hit" }), caption));
}

/**
 * Each block's column is its distance from the root; its row is that of the first that it holds.
 * @param {Shape} shape
 */
function placeBlocks(shape) {
  /** @type {Map<number, {column: number, row: number}>} */
  const places = new Map();
  let rows = 0;
  /** @type {(request: number, column: number) => void} */
  const place = (request, column) => {
    const row = rows;
    places.set(request, { column, row });
    for (const link of shape.links)
      if (link.from === request && !places.has(link.to)) place(link.to, column + 1);
    rows = Math.max(rows, row + 1);
  };
  place(shape.root, 0);
  return places;
}

/** @param {Finding} finding */
function shapeView({ shape, shape_text: text }) {
  if (!shape || !text) return null;
  const places = placeBlocks(shape);
  const box = 26 + 8 * Math.max(...[...places.keys()].map((request) => String(request).length));
  const top = shape.links.some((link) => link.to === shape.root) ? 22 : 2;
  /** @param {number} request */
  const corner = (request) => {
    const { column, row } = places.get(request) || { column: 0, row: 0 };
    return { x: 2 + column * (box + 34), y: top + row * 32 };
  };
  const arrows = shape.links.map((link) => {
    const [from, to] = [corner(link.from), corner(link.to)];
    return link.to === shape.root
      ? svg("path", { class: "back", d: `M${from.x + box} ${from.y + 5}h8V2` +
        `H${to.x + box / 2}V${to.y - 1}m-4 -5l4 5l4 -5` })
      : svg("path", { d: `M${from.x + box} ${from.y + 12}h16V${to.y + 12}H${to.x - 1}` +
        "m-5 -4l5 4l-5 4" });
  });
  const corners = [...places.keys()].map((request) => ({ request, ...corner(request) }));
  const blocks = corners.map(({ request, x, y }) =>
    svg("g", request === shape.root ? { class: "root" } : {},
      svg("rect", { x, y, width: box, height: 24, rx: 5 }),
      svg("text", { x: x + box / 2, y: y + 16 }, String(request))));
  const width = Math.max(...corners.map(({ x }) => x)) + box + 12;
  const height = Math.max(...corners.map(({ y }) => y)) + 26;
  const isPart = shape.count + 1 > places.size;
  return html("figure", { class: "shape" },
    html("div", { tabindex: 0 },
      svg("svg", { width, height, role: "img", "aria-label": text }, ...arrows, ...blocks)),
    html("figcaption", {}, html("span", { class: "swatch hit" }),
      `${capitalised(text)}. Numbers are requests${isPart ? "; only some are drawn" : ""}.`));
}

/**
 * @param {string} label
 * @param {number[]} indexes
 */
function linksView(label, indexes) {
  /** @param {number} index */
  const link = (index) => {
    const other = report.findings[index];
    if (!other) return html("li", {}, `#${index + 1}`);
    return html("li", {}, html("a", { href: `#finding-${index + 1}` }, `#${index + 1}`),
      ` ${other.description} `, other.place !== null && frameView(other.place));
  };
  return indexes.length > 0 &&
    html("div", { class: "links" }, html("h3", {}, label), html("ul", {}, ...indexes.map(link)));
}

/**
 * @param {string} purpose
 * @param {string | null} command
 */
function commandView(purpose, command) {
  return command && html("div", {}, html("h3", {}, purpose), html("code", {}, command));
}

/** @param {Finding} finding */
function findingBody(finding) {
  const facts = [
    finding.exemption,
    finding.tests && `Tests: ${finding.tests}`,
    finding.labels && `Labels: ${finding.labels}`,
    finding.request !== null &&
      `${finding.count > 1 ? "First block" : "Block"}: request ${finding.request}, ` +
      formatCount(finding.size || 0, "byte") + (finding.address ? ` at ${finding.address}` : ""),
    report.process_count > 1 && finding.command && `Process: ${finding.command}`,
  ].filter(Boolean);
  return html("div", { class: "body" },
    facts.length > 0 && html("p", { class: "note" }, facts.join(" \u00b7 ")),
    damageView(finding),
    shapeView(finding),
    html("div", { class: "stacks" }, ...finding.stacks.map(stackView)),
    linksView("Holds", finding.held),
    linksView("Held by", finding.holders),
    commandView("To check its test alone, run", finding.rerun_command),
    commandView("To find the guilty instruction, run", finding.watch_command),
    commandView("To repeat it, run", finding.repeat_command));
}

/**
 * @param {Finding} finding
 * @param {number} index
 */
function findingCard(finding, index) {
  const repeats = finding.count > 1 && !["leak", "unfreed"].includes(finding.kind);
  const card = html("details", { class: "card finding", id: `finding-${index + 1}` },
    html("summary", {},
      html("a", { class: "number", href: `#finding-${index + 1}`, title: "Link to this finding" },
        `#${index + 1}`),
      html("span", { class: finding.gated ? "badge fail" : "badge" }, finding.kind),
      finding.baseline && html("span", { class: "badge incomplete" }, finding.baseline),
      !finding.gated && html("span", { class: "badge" }, "not gated"),
      html("strong", {}, capitalised(finding.description),
        repeats && ` (${formatCount(finding.count, "time")})`),
      finding.place !== null && frameView(finding.place)));
  const addBody = () => card.childElementCount === 1 && card.append(findingBody(finding));
  card.addEventListener("toggle", addBody);
  card.open = finding.gated && index < FINDINGS_OPEN;
  if (card.open) addBody();
  return card;
}

/** @param {Finding} finding */
function findingText({ kind, description, tests, labels, stacks }) {
  const frames = stacks.flatMap((stack) => stack.frames.map(frameText));
  return [kind, description, tests, labels, ...frames].join("\n");
}

function showFindings() {
  const cards = report.findings.map(findingCard);
  const roots = cards.filter((_, i) => !report.findings[i].is_under_root);
  const more = html("button", { type: "button" }, "Show all");
  let wanted = cards;
  let room = FINDINGS_AT_ONCE;
  const list = () => {
    const shown = (wanted === cards && room < Infinity ? roots : wanted).slice(0, room);
    const left = report.finding_count - cards.length;
    byId("finding-list").replaceChildren(...shown);
    byId("finding-note").replaceChildren(
      shown.length < cards.length ? `${shown.length} of ${formatNumber(cards.length)} shown. ` : "",
      left ? `The JSON report has ${formatNumber(left)} more. ` : "",
      shown.length < wanted.length ? more : "");
  };
  const reveal = () => {
    const card = cards.find(({ id }) => `#${id}` === location.hash);
    if (!card) return;
    if (!card.isConnected) {
      /** @type {HTMLInputElement} */ (byId("finding-search")).value = "";
      [wanted, room] = [cards, Infinity];
      list();
    }
    card.open = true;
    card.scrollIntoView();
  };
  more.addEventListener("click", () => {
    room = Infinity;
    list();
  });
  onSearch("finding-search", (matches) => {
    wanted = matches ? cards.filter((_, i) => matches(findingText(report.findings[i]))) : cards;
    list();
  });
  window.addEventListener("hashchange", reveal);
  list();
  reveal();
}
