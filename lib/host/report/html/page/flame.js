// The flame graph. Only frames wide enough to see are elements, so its size does not slow it.

const ROW_HEIGHT = 22;
const NARROWEST_FRAME = 2;
const NARROWEST_LABEL = 24;
const NARROWEST_MATCH = 60;
const CHARACTER_WIDTH = 6.7;
const MATCHES_AHEAD = 100;
/** @type {Record<Weight, string>} */
const WEIGHT_LABELS = {
  peak: "Peak",
  total: "Allocated",
  count: "Allocations",
  live: "At the end",
  window: "In the window",
  leaked: "Leaked",
};
const DIRECTIONS = [
  { direction: TOP_DOWN, label: "Top-down", note: "Callers stand above their callees." },
  { direction: BOTTOM_UP, label: "Bottom-up", note: "Call sites stand above their callers." },
];

/**
 * The same for a function wherever it stands: warm for the program's own, cool for libraries.
 * @param {Frame} frame
 */
function hueOf({ name, own }) {
  let hash = 0;
  for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) % 9973;
  return own ? 14 + (hash % 30) : 196 + (hash % 30);
}

/** The matches of one search in one graph, found as they are stepped to. */
class FlameSearch {
  /**
   * @param {FlameNode} root
   * @param {(text: string) => boolean} matches
   */
  constructor(root, matches) {
    const frames = new Set(report.frames.filter(({ name }) => matches(name)));
    /** @param {Frame} frame */
    this.isMatch = (frame) => frames.has(frame);
    markMatches(root.stacks, this.isMatch);
    this.unseen = matchesUnder(root, this.isMatch);
    /** @type {FlameNode[]} */
    this.found = [];
    this.isComplete = false;
    this.position = 0;
    this.step(0);
  }

  /** @param {number} distance */
  step(distance) {
    while (!this.isComplete && this.found.length <= this.position + MATCHES_AHEAD) {
      const next = this.unseen.next();
      if (next.done) this.isComplete = true;
      else this.found.push(next.value);
    }
    this.position += distance;
    const count = this.found.length || 1;
    this.position = this.isComplete ? (this.position + count) % count : Math.max(this.position, 0);
  }

  /** @returns {FlameNode | undefined} */
  current() {
    return this.found[this.position];
  }
}

class FlameView {
  /** @param {Flame[]} flames */
  constructor(flames) {
    this.graph = byId("flame-graph");
    this.flames = flames;
    this.flame = flames.find(({ weight }) => weight === "window") || flames[0];
    this.direction = DIRECTIONS[0];
    this.width = 0;
    this.root = this.newRoot();
    /** What the user zoomed to. A search may zoom further, to show a narrow match. */
    this.chosen = this.root;
    this.zoomed = this.root;
    /** The frame that the bar names while the pointer is on no other. */
    this.selected = this.root;
    /** @type {Map<FlameNode, HTMLElement>} */
    this.drawn = new Map();
    /** @type {((text: string) => boolean) | null} */
    this.matches = null;
    /** @type {FlameSearch | null} */
    this.search = null;
    this.markWeight = offerChoices(byId("flame-weight"),
      flames.map(({ weight }) => WEIGHT_LABELS[weight]),
      (choice) => this.load(flames[choice], this.direction));
    this.markDirection = offerChoices(byId("flame-direction"), DIRECTIONS.map(({ label }) => label),
      (choice) => this.load(this.flame, DIRECTIONS[choice]));
    this.load(this.flame, this.direction);
  }

  newRoot() {
    const stacks = this.flame.stacks();
    const [call] = stacks.calls;
    return new FlameNode(stacks, this.direction.direction, null, [{ call, weight: call.weight }]);
  }

  /**
   * @param {Flame} flame
   * @param {typeof DIRECTIONS[0]} direction
   */
  load(flame, direction) {
    // A call site stays in view while its weights are compared.
    const site = direction === this.direction && direction.direction === BOTTOM_UP &&
      this.chosen.path()[1];
    this.flame = flame;
    this.direction = direction;
    this.root = this.newRoot();
    this.chosen = (site && this.siteNode(site.frame)) || this.root;
    this.markWeight(this.flames.indexOf(flame));
    this.markDirection(DIRECTIONS.indexOf(direction));
    byId("flame-direction-note").textContent = direction.note;
    byId("flame-note").textContent = this.root.stacks.isWhole ? ""
      : "The lightest stacks did not fit in the page: they are counted, but not drawn apart.";
    this.find(this.matches);
  }

  /** @param {Frame} frame */
  siteNode(frame) {
    return this.root.children().find((node) => node.frame === frame);
  }

  /**
   * Zooms to a row of the table of call sites, by the first of `weights` that it has any of.
   * @param {Frame} frame
   * @param {Weight[]} weights
   */
  showCallers(frame, weights) {
    this.clearSearch();
    for (const weight of weights) {
      const flame = this.flames.find((other) => other.weight === weight);
      if (!flame) continue;
      this.load(flame, DIRECTIONS[1]);
      if (this.siteNode(frame)) break;
    }
    this.zoomAndFocus(this.siteNode(frame) || this.root);
    byId("flame").scrollIntoView();
  }

  /** @param {number} weight */
  amount(weight) {
    const text = this.flame.weight === "count" ? formatCount(weight, "allocation")
      : formatBytes(weight);
    return `${text}, ${formatShare(weight, this.root.weight)}`;
  }

  /** @param {FlameNode} node */
  describe({ frame, weight }) {
    byId("flame-detail").replaceChildren(
      html("div", {}, html("b", {}, this.amount(weight)), placeView(frame.place)),
      html("div", { class: "name", title: frame.name },
        briefName(frame.name, (1.8 * this.graph.clientWidth) / CHARACTER_WIDTH)));
  }

  /** @param {FlameNode} node */
  select(node) {
    this.selected = node;
    this.describe(node);
  }

  /**
   * @param {number} start
   * @param {number} weight
   * @param {number} depth
   */
  box(start, weight, depth) {
    const scale = this.width / this.zoomed.weight;
    const width = Math.min(weight, this.zoomed.weight) * scale;
    const left = Math.max(start - this.zoomed.start, 0) * scale;
    return { width, style: `left:${left}px;width:${width - 1}px;top:${depth * ROW_HEIGHT}px;` };
  }

  /** @param {FlameNode} node */
  addFrame(node) {
    const { search } = this;
    const { width, style } = this.box(node.start, node.weight, node.depth);
    const label = `${node.frame.name}: ${this.amount(node.weight)}`;
    const button = html("button", {
      type: "button",
      tabindex: node === this.zoomed ? 0 : -1,
      title: label,
      "aria-label": label,
      style: `${style}--hue:${hueOf(node.frame)}`,
    }, width >= NARROWEST_LABEL && briefName(node.frame.name, width / CHARACTER_WIDTH - 1));
    button.classList.toggle("own", node.frame.own);
    button.classList.toggle("faint", node.depth < this.zoomed.depth || node.frame === CUT_FRAME);
    if (search && search.current()) {
      button.classList.add(search.isMatch(node.frame) ? "match" : node.matched() ? "lead" : "miss");
      button.classList.toggle("current", node === search.current());
    }
    button.addEventListener("click", () => this.zoomAndFocus(node));
    button.addEventListener("keydown", (event) => this.press(event, node));
    button.addEventListener("focus", () => this.select(node));
    // Not on entering, which also happens when a key scrolls a frame under the resting pointer.
    button.addEventListener("pointermove", () => this.describe(node));
    this.drawn.set(node, button);
  }

  /**
   * One band for siblings that are each too narrow to draw.
   * @param {FlameNode[]} nodes
   */
  narrowFramesView(nodes) {
    const weight = nodes.reduce((sum, node) => sum + node.weight, 0);
    const { width, style } = this.box(nodes[0].start, weight, nodes[0].depth);
    const leads = this.search && nodes.some((node) => node.matched());
    const title = `${formatCount(nodes.length, "narrow frame")}: ${this.amount(weight)}`;
    if (width < NARROWEST_FRAME) return null;
    return html("div", { class: leads ? "narrow lead" : "narrow", style, title });
  }

  draw() {
    this.width = this.graph.clientWidth;
    const least = (NARROWEST_FRAME * this.zoomed.weight) / this.width;
    const visible = [this.zoomed];
    /** @type {Child[]} */
    const bands = [];
    for (const node of visible) {
      const wide = node.children().filter(({ weight }) => weight >= least);
      const narrow = node.children().slice(wide.length);
      visible.push(...wide);
      if (narrow.length) bands.push(this.narrowFramesView(narrow));
    }
    this.drawn.clear();
    for (const node of [...this.zoomed.path().slice(0, -1), ...visible]) this.addFrame(node);
    this.graph.style.height = `${(visible[visible.length - 1].depth + 2) * ROW_HEIGHT}px`;
    this.graph.replaceChildren();
    fill(this.graph, {}, [...this.drawn.values(), ...bands]);
  }

  /**
   * @param {FlameNode} node
   * @param {FlameNode} selected which is scrolled to
   */
  zoom(node, selected = node) {
    this.zoomed = node;
    byId("flame-reset").hidden = !node.parent;
    this.draw();
    this.select(selected);
    byId("flame-scroll").scrollTop = (selected.depth - 3) * ROW_HEIGHT;
  }

  /** @param {FlameNode | null | undefined} node */
  focus(node) {
    const button = node && this.drawn.get(node);
    if (button) button.focus();
  }

  /** @param {FlameNode} node */
  zoomAndFocus(node) {
    this.chosen = node;
    this.zoom(node);
    this.focus(node);
  }

  /**
   * @param {KeyboardEvent} event
   * @param {FlameNode} node
   */
  press(event, node) {
    const row = [...this.drawn.keys()].filter(({ depth }) => depth === node.depth);
    /** @type {Record<string, () => FlameNode | null | undefined>} */
    const targets = {
      ArrowUp: () => node.parent,
      ArrowDown: () => node.children().find((child) => this.drawn.has(child)),
      ArrowLeft: () => row[row.indexOf(node) - 1],
      ArrowRight: () => row[row.indexOf(node) + 1],
    };
    if (!(event.key in targets) || event.altKey) return;
    event.preventDefault();
    this.focus(targets[event.key]());
  }

  /** @param {((text: string) => boolean) | null} matches */
  find(matches) {
    this.matches = matches;
    this.search = matches && new FlameSearch(this.root, matches);
    const found = this.search ? this.search.found : [];
    this.step(Math.max(0, found.findIndex((node) => node.path().includes(this.chosen))));
  }

  /**
   * Goes to another match, and zooms no further than it takes to read its name.
   * @param {number} distance
   */
  step(distance) {
    const { search } = this;
    if (search) search.step(distance);
    const match = search && search.current();
    byId("flame-steps").hidden = !match;
    byId("flame-matches").textContent = search && "No match";
    if (!search || !match) {
      this.zoom(this.chosen);
      return;
    }
    const path = match.path();
    const heaviest = (match.weight * this.graph.clientWidth) / NARROWEST_MATCH;
    const choices = path.slice(Math.max(0, path.indexOf(this.chosen)));
    this.zoom(choices.find(({ weight }) => weight <= heaviest) || match, match);
    byId("flame-matches").textContent = `${this.root.stacks.isWhole ? "Matched" : "At least"} ` +
      this.amount(this.root.matched());
    byId("flame-position").textContent = `${formatNumber(search.position + 1)} of ` +
      `${formatNumber(search.found.length - Number(!search.isComplete))}` +
      (search.isComplete ? "" : "+");
  }

  clearSearch() {
    /** @type {HTMLInputElement} */ (byId("flame-search")).value = "";
    this.matches = null;
  }

  reset() {
    const hadFocus = this.graph.contains(document.activeElement);
    this.chosen = this.root;
    this.clearSearch();
    this.find(null);
    if (hadFocus) this.focus(this.root);
  }
}

/** @returns {Flame[]} one for each weight that any stack has */
function flamesOfReport() {
  return /** @type {Weight[]} */ (Object.keys(WEIGHT_LABELS)).flatMap((weight) => {
    const tree = report.call_trees.find(({ weights }) => weights.includes(weight));
    /** @type {Stacks | undefined} */
    let stacks;
    if (!tree) return [];
    return [{ weight, stacks: () => (stacks = stacks || stacksOf(tree, weight)) }];
  });
}

/** @param {Flame[]} flames */
function showFlames(flames) {
  const view = new FlameView(flames);
  onSearch("flame-search", (matches) => view.find(matches));
  byId("flame-search").addEventListener("keydown", (event) => {
    if (event.key === "Enter") view.step(event.shiftKey ? -1 : 1);
  });
  byId("flame-previous").addEventListener("click", () => view.step(-1));
  byId("flame-next").addEventListener("click", () => view.step(1));
  byId("flame-reset").addEventListener("click", () => view.zoomAndFocus(view.root));
  view.graph.addEventListener("pointerleave", () => view.describe(view.selected));
  onWidthChange(view.graph, () => view.draw());
  document.addEventListener("keydown", (event) => {
    if (event.key === "Escape") view.reset();
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    byId("flame-search").focus();
  });
  return view;
}
