// The flame graph. Only frames wide enough to see are elements, so its size does not slow it.

const ROW_HEIGHT = 22;
const NARROWEST_FRAME = 2;
const NARROWEST_LABEL = 24;
const CHARACTER_WIDTH = 6.7;
const WEIGHT_LABELS = {
  peak: "Peak",
  total: "Allocated",
  count: "Allocations",
  live: "At the end",
  window: "In the window",
  leaked: "Leaked",
};

/**
 * @param {Flame} flame
 * @returns {FlameNode[]} callers before their callees
 */
function flameNodes({ nodes: numbers }) {
  /** @type {FlameNode[]} */
  const nodes = [];
  for (let i = 0; i < numbers.length; i += 3) {
    const caller = i ? nodes[numbers[i]] : null;
    const before = caller && caller.callees[caller.callees.length - 1];
    const node = {
      frame: caller ? report.frames[numbers[i + 1]] : { name: "all", place: "", own: false },
      weight: numbers[i + 2],
      start: before ? before.start + before.weight : caller ? caller.start : 0,
      depth: caller ? caller.depth + 1 : 0,
      caller,
      callees: [],
    };
    if (caller) caller.callees.push(node);
    nodes.push(node);
  }
  return nodes;
}

/**
 * The same for a function wherever it stands: warm for the program's own, cool for libraries.
 * @param {Frame} frame
 */
function hueOf({ name, own }) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  return own ? 14 + (hash % 30) : 196 + (hash % 30);
}

class FlameView {
  /** @param {Flame} flame */
  constructor(flame) {
    this.graph = byId("flame-graph");
    /** @type {(weight: number) => string} */
    this.format = formatBytes;
    this.nodes = flameNodes(flame);
    this.zoomed = this.nodes[0];
    this.isWhole = true;
    /** @type {Map<FlameNode, HTMLElement>} */
    this.drawn = new Map();
    /** @type {((text: string) => boolean) | null} */
    this.matches = null;
  }

  /** @param {Flame} flame */
  load(flame) {
    this.format = flame.weight === "count" ? (n) => formatCount(n, "allocation") : formatBytes;
    this.nodes = flameNodes(flame);
    this.isWhole = !flame.cutoff;
    byId("flame-note").textContent =
      flame.cutoff ? `Calls of up to ${this.format(flame.cutoff)} are left out.` : "";
    this.zoom(this.nodes[0]);
    this.countMatches();
  }

  /** @param {FlameNode} node */
  amount(node) {
    return `${this.format(node.weight)}, ${formatShare(node.weight, this.nodes[0].weight)}`;
  }

  /** @param {FlameNode} node */
  describe(node) {
    byId("flame-detail").replaceChildren(html("b", {}, this.amount(node)), node.frame.name, " ",
      html("span", { class: "place" }, node.frame.place));
  }

  /**
   * @param {FlameNode} node
   * @param {number} scale pixels for each unit of weight
   */
  addFrame(node, scale) {
    const isCaller = node.depth < this.zoomed.depth;
    const width = Math.min(node.weight, this.zoomed.weight) * scale;
    const left = Math.max(node.start - this.zoomed.start, 0) * scale;
    const label = `${node.frame.name}: ${this.amount(node)}`;
    const button = html("button", {
      type: "button",
      tabindex: node === this.zoomed ? 0 : -1,
      title: label,
      "aria-label": label,
      style: `left:${left}px;width:${width - 1}px;top:${node.depth * ROW_HEIGHT}px;` +
        `--hue:${hueOf(node.frame)}`,
    }, width >= NARROWEST_LABEL && briefName(node.frame.name, width / CHARACTER_WIDTH - 1));
    button.classList.toggle("own", node.frame.own);
    button.classList.toggle("caller", isCaller);
    if (this.matches) button.classList.add(this.matches(node.frame.name) ? "match" : "miss");
    button.addEventListener("click", () => this.zoomAndFocus(node));
    button.addEventListener("keydown", (event) => this.press(event, node));
    button.addEventListener("focus", () => this.describe(node));
    button.addEventListener("pointerenter", () => this.describe(node));
    this.drawn.set(node, button);
  }

  draw() {
    const scale = this.graph.clientWidth / this.zoomed.weight;
    const visible = [this.zoomed];
    for (const node of visible)
      visible.push(...node.callees.filter(({ weight }) => weight * scale >= NARROWEST_FRAME));
    const rows = visible[visible.length - 1].depth + 1;
    for (let node = this.zoomed.caller; node; node = node.caller) visible.unshift(node);
    this.drawn.clear();
    for (const node of visible) this.addFrame(node, scale);
    this.graph.style.height = `${rows * ROW_HEIGHT}px`;
    this.graph.replaceChildren(...this.drawn.values());
  }

  /** @param {FlameNode} node */
  zoom(node) {
    this.zoomed = node;
    byId("flame-reset").hidden = !node.caller;
    this.draw();
    this.describe(node);
    byId("flame-scroll").scrollTop = (node.depth - 3) * ROW_HEIGHT;
  }

  /** @param {FlameNode | null | undefined} node */
  focus(node) {
    const button = node && this.drawn.get(node);
    if (button) button.focus();
  }

  /** @param {FlameNode} node */
  zoomAndFocus(node) {
    this.zoom(node);
    this.focus(node);
  }

  /**
   * @param {KeyboardEvent} event
   * @param {FlameNode} node
   */
  press(event, node) {
    const row = [...this.drawn.keys()].filter(({ depth }) => depth === node.depth);
    /** @type {Record<string, () => void>} */
    const actions = {
      ArrowUp: () => this.focus(node.caller),
      ArrowDown: () => this.focus(node.callees.find((callee) => this.drawn.has(callee))),
      ArrowLeft: () => this.focus(row[row.indexOf(node) - 1]),
      ArrowRight: () => this.focus(row[row.indexOf(node) + 1]),
      Escape: () => this.zoomAndFocus(this.nodes[0]),
    };
    if (!(event.key in actions) || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  }

  /** A match below another match is already counted. */
  countMatches() {
    const { matches } = this;
    const pending = [...this.nodes[0].callees];
    let weight = 0;
    for (const node of matches ? pending : []) {
      if (matches && matches(node.frame.name)) weight += node.weight;
      else pending.push(...node.callees);
    }
    const found = `${this.isWhole ? "" : "At least "}${this.format(weight)} matched, ` +
      formatShare(weight, this.nodes[0].weight);
    byId("flame-matches").textContent = matches && (weight ? found : "No match");
  }
}

/** @param {Flame[]} flames none of them empty */
function showFlames(flames) {
  const view = new FlameView(flames[0]);
  const first = Math.max(0, flames.findIndex(({ weight }) => weight === "window"));
  offerChoices(byId("flame-weight"), flames.map(({ weight }) => WEIGHT_LABELS[weight]), first,
    (choice) => view.load(flames[choice]));
  onSearch("flame-search", (matches) => {
    view.matches = matches;
    view.draw();
    view.countMatches();
  });
  byId("flame-reset").addEventListener("click", () => view.zoomAndFocus(view.nodes[0]));
  view.graph.addEventListener("pointerleave", () => view.describe(view.zoomed));
  onWidthChange(view.graph, () => view.draw());
  document.addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("flame-search").focus();
  });
}
