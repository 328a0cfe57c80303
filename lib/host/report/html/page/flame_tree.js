// The sums behind the flame graph: stacks merged from either end, as far as they are looked at.

/** @type {Frame} */
const ALL_FRAME = { name: "all", place: "", own: false };
/** @type {Frame} */
const CUT_FRAME = { name: "(lighter stacks, left out)", place: "", own: false };

/**
 * Reverses pack() of html_call_tree.c.
 * @param {string} text
 */
function unpack(text) {
  const numbers = [];
  for (let i = 0, number = 0, scale = 1; i < text.length; i++) {
    const digit = text.charCodeAt(i) - 63;
    number += (digit % 32) * scale;
    scale *= 32;
    if (digit >= 32) continue;
    numbers.push(number);
    number = 0;
    scale = 1;
  }
  return numbers;
}

/**
 * @param {Frame} frame
 * @param {Call | null} caller
 * @param {number} weight
 * @returns {Call}
 */
function newCall(frame, caller, weight) {
  return { frame, caller, callees: [], weight, matched: 0, isInMatch: false };
}

/**
 * The stacks of one weight.
 * @param {CallTree} tree
 * @param {Weight} weight
 * @returns {Stacks}
 */
function stacksOf(tree, weight) {
  /**
   * @param {string} text
   * @param {number} keys how many numbers of a row come before its weights
   * @param {(amount: number, keys: number[]) => void} visit
   */
  const forEachRow = (text, keys, visit) => {
    const numbers = unpack(text);
    for (let i = 0; i < numbers.length; i += keys + tree.weights.length) {
      const amount = numbers[i + keys + tree.weights.indexOf(weight)];
      if (amount) visit(amount, numbers.slice(i, i + keys));
    }
  };
  const numbers = unpack(tree.calls);
  const calls = [newCall(ALL_FRAME, null, 0)];
  /** @type {Call[]} */
  const sites = [];
  const cutCaller = newCall(CUT_FRAME, calls[0], 0);
  for (let i = 0; i < numbers.length; i += 2)
    calls.push(newCall(report.frames[numbers[i + 1]], calls[calls.length - numbers[i]], 0));
  const wholeCount = calls.length;
  forEachRow(tree.stacks, 2, (amount, [position, site]) => {
    const frame = report.frames[site];
    let call = calls[position];
    call.weight += amount;
    while (call.caller && call.frame.name !== frame.name) call = call.caller;
    sites.push(newCall(frame, call.caller || call, amount));
  });
  forEachRow(tree.cut_stacks, 1, (amount, [position]) =>
    calls.push(newCall(CUT_FRAME, calls[position], amount)));
  forEachRow(tree.cut_sites, 1, (amount, [site]) =>
    sites.push(newCall(report.frames[site], cutCaller, amount)));
  for (const call of [...calls].reverse()) {
    if (!call.caller || !call.weight) continue;
    call.caller.weight += call.weight;
    call.caller.callees.push(call);
  }
  const unnamed = sites.reduce((rest, site) => rest - site.weight, calls[0].weight);
  if (unnamed > 0) sites.push(newCall(CUT_FRAME, calls[0], unnamed));
  const isWhole = calls.length === wholeCount;
  return { calls: calls.filter((call) => call.weight), sites, isWhole };
}

/**
 * Sets `matched` and `isInMatch` throughout.
 * @param {Stacks} stacks
 * @param {(frame: Frame) => boolean} isMatch
 */
function markMatches({ calls, sites }, isMatch) {
  for (const call of [...calls, ...sites]) {
    call.isInMatch = call.caller !== null && (call.caller.isInMatch || isMatch(call.frame));
    call.matched = 0;
  }
  for (const call of [...calls].reverse()) {
    if (call.isInMatch && isMatch(call.frame)) call.matched = call.weight;
    if (call.caller) call.caller.matched += call.matched;
  }
}

/** @type {Direction} */
const TOP_DOWN = {
  next: (_, { call }) => call.callees.map((callee) => ({ call: callee, weight: callee.weight })),
  matched: (_, { call }) => call.matched,
};

/** @type {Direction} */
const BOTTOM_UP = {
  next({ sites }, { call: { caller }, weight }) {
    if (!caller) return sites.map((site) => ({ call: site, weight: site.weight }));
    return caller.caller ? [{ call: caller, weight }] : [];
  },
  matched({ sites }, { call, weight }) {
    if (call.caller) return call.isInMatch ? weight : 0;
    return sites.reduce((sum, site) => sum + (site.isInMatch ? site.weight : 0), 0);
  },
};

/** One box of the graph. */
class FlameNode {
  /**
   * @param {Stacks} stacks
   * @param {Direction} direction
   * @param {FlameNode | null} parent
   * @param {Share[]} shares all of one frame
   */
  constructor(stacks, direction, parent, shares) {
    this.stacks = stacks;
    this.direction = direction;
    this.parent = parent;
    this.shares = shares;
    this.frame = shares[0].call.frame;
    this.weight = shares.reduce((sum, { weight }) => sum + weight, 0);
    /** @type {number} */
    this.depth = parent ? parent.depth + 1 : 0;
    /** The weight of all that lies to its left. */
    this.start = 0;
    /** @type {FlameNode[] | null} */
    this.knownChildren = null;
  }

  /** The heaviest first. */
  children() {
    if (this.knownChildren) return this.knownChildren;
    /** @type {Map<Frame, Share[]>} */
    const groups = new Map();
    for (const share of this.shares.flatMap((own) => this.direction.next(this.stacks, own))) {
      const group = groups.get(share.call.frame) || [];
      group.push(share);
      groups.set(share.call.frame, group);
    }
    this.knownChildren = [...groups.values()]
      .map((shares) => new FlameNode(this.stacks, this.direction, this, shares))
      .sort((a, b) => b.weight - a.weight || (a.frame.name < b.frame.name ? -1 : 1));
    let { start } = this;
    for (const child of this.knownChildren) {
      child.start = start;
      start += child.weight;
    }
    return this.knownChildren;
  }

  /** The weight of its stacks that have a match here or further down. */
  matched() {
    return this.shares.reduce((sum, share) => sum + this.direction.matched(this.stacks, share), 0);
  }

  /** From the root to this node. */
  path() {
    /** @type {FlameNode[]} */
    const path = [this];
    for (let node = this.parent; node; node = node.parent) path.push(node);
    return path.reverse();
  }
}

/**
 * The matches that lie under no other, the heaviest first. Only the way to them is summed.
 * @param {FlameNode} root
 * @param {(frame: Frame) => boolean} isMatch
 */
function* matchesUnder(root, isMatch) {
  const lightestFirst = [{ node: root, weight: root.matched() }];
  for (let next; (next = lightestFirst.pop());) {
    if (next.node.parent && isMatch(next.node.frame)) {
      yield next.node;
      continue;
    }
    for (const node of [...next.node.children()].reverse()) {
      const weight = node.matched();
      if (!weight) continue;
      let position = lightestFirst.length;
      while (position && lightestFirst[position - 1].weight > weight) position--;
      lightestFirst.splice(position, 0, { node, weight });
    }
  }
}
