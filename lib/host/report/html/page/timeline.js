// The heap over time, stacked by call site, under lines for the mapped and the resident bytes. The
// legend gives the moment under the cursor.

const CHART = { height: 300, left: 66, right: 14, top: 30, bottom: 26 };
/** A trace's clock ticks in milliseconds, too coarse for a shorter run. */
const SHORTEST_TIMED_US = 100000;
/** In pixels: the least that is drawn of a spike, however short it was. */
const COLUMN_WIDTH = 2;
/** Mappings beyond this many times the memory in use are reserved space, and leave the picture. */
const MOST_MAPPED_SHOWN = 4;
/** The lines would flatten a heap that is less than this part of the process. */
const LEAST_HEAP_SHARE = 0.1;
/** @type {Record<FootprintFigure, string>} */
const FIGURE_NAMES = { resident: "resident", mapped: "mapped outside the heap" };

/** @param {number} microseconds */
function formatTime(microseconds) {
  return microseconds < 1e6 ? `${formatNumber(microseconds / 1e3)} ms`
    : `${formatNumber(microseconds / 1e6)} s`;
}

/**
 * Multiples of `step` from 0 to `end`.
 * @param {number} end
 * @param {number} step
 */
function ticks(end, step) {
  return Array.from({ length: Math.floor(end / step) + 1 }, (_, i) => i * step);
}

/**
 * 1, 2 or 5 times a power of ten.
 * @param {number} least
 */
function roundStep(least) {
  const power = 10 ** Math.max(0, Math.floor(Math.log10(least)));
  return power * ([1, 2, 5].find((factor) => factor * power >= least) || 10);
}

/**
 * The bytes of each named site, and then of all the others.
 * @param {Sample} sample
 */
function layersOf(sample) {
  return [...sample.sites, sample.sites.reduce((rest, bytes) => rest - bytes, sample.bytes)];
}

class TimelineView {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    this.samples = timeline.samples;
    this.last = this.samples[this.samples.length - 1];
    this.peak = this.samples[timeline.peak];
    this.chart = byId("timeline-chart");
    this.cursor = svg("line", { class: "cursor", y1: CHART.top, y2: CHART.height - CHART.bottom });
    this.selected = timeline.peak;
    this.width = 0;
    /** @type {ChartColumn[]} */
    this.columns = [];
    /** @type {FootprintFigure[]} */
    this.figures = [];
    this.top = 1;
    /** @type {"time_us" | "events"} */
    this.axis = "events";
  }

  /** @param {FootprintFigure} figure */
  highest(figure) {
    return this.timeline.footprint.reduce((most, point) => Math.max(most, point[figure]), 0);
  }

  /** @param {FootprintFigure[]} figures the lines to draw */
  scaleTo(figures) {
    const inUse = Math.max(this.peak.bytes, figures.length ? this.highest("resident") : 0);
    const mapped = figures.length ? this.highest("mapped") : 0;
    const isReserved = this.highest("resident") && mapped > MOST_MAPPED_SHOWN * inUse;
    this.figures = figures;
    this.top = Math.max(inUse, isReserved ? 0 : mapped, 1);
  }

  /** @param {FootprintFigure} figure */
  line(figure) {
    const end = this.last[this.axis];
    const points = this.timeline.footprint.filter((point) => figure === "mapped" || point.resident);
    const steps = points.map((point, i) => {
      const x = this.x(Math.min(point[this.axis], end)).toFixed(1);
      const y = Math.max(this.y(point[figure]), CHART.top / 2).toFixed(1);
      return i ? `H${x}V${y}` : `M${x} ${this.y(0)}V${y}`;
    });
    return svg("path", { class: `line ${figure}`, d: `${steps.join("")}H${this.x(end)}` });
  }

  /**
   * The highest that the figure has been since the sample before.
   * @param {FootprintFigure} figure
   * @param {number} index
   */
  figureAt(figure, index) {
    const from = index ? this.samples[index - 1][this.axis] : 0;
    const to = this.samples[index][this.axis];
    return this.timeline.footprint.reduce((bytes, point) => {
      if (point[this.axis] <= from) return point[figure];
      return point[this.axis] <= to ? Math.max(bytes, point[figure]) : bytes;
    }, 0);
  }

  /** @param {number} value */
  x(value) {
    const share = value / (this.last[this.axis] || 1);
    return CHART.left + share * (this.width - CHART.left - CHART.right);
  }

  /** @param {number} bytes */
  y(bytes) {
    const room = CHART.height - CHART.top - CHART.bottom;
    return CHART.height - CHART.bottom - (room * bytes) / this.top;
  }

  /** @param {number} layer */
  colour(layer) {
    return layer < this.timeline.frames.length ? `series-${layer}` : "series-rest";
  }

  /** The samples, grouped by the column of pixels that they fall in. */
  findColumns() {
    /** @type {ChartColumn[]} */
    const columns = [];
    const end = this.x(this.last[this.axis]) - COLUMN_WIDTH;
    this.samples.forEach((sample, i) => {
      const x = Math.min(Math.floor(this.x(sample[this.axis]) / COLUMN_WIDTH) * COLUMN_WIDTH, end);
      const column = columns[columns.length - 1];
      if (!column || column.x !== x) {
        columns.push({ x, first: i, highest: i, last: i });
        return;
      }
      column.last = i;
      if (sample.bytes > this.samples[column.highest].bytes) column.highest = i;
    });
    return columns;
  }

  /**
   * The steps of a path along a figure of the samples, with each column at its highest.
   * @param {(sample: Sample) => number} bytesOf
   */
  outline(bytesOf) {
    /** @param {number} index */
    const y = (index) => this.y(bytesOf(this.samples[index])).toFixed(1);
    return this.columns.map(({ x, first, highest, last }) => {
      // With no event between two samples, the heap stood still until the second.
      const isStep = first > 0 && this.samples[first].events - this.samples[first - 1].events <= 1;
      const arrival = isStep ? `H${x}V${y(first)}` : `L${x} ${y(first)}`;
      if (highest !== last) return `${arrival}V${y(highest)}h${COLUMN_WIDTH}V${y(last)}`;
      return first === last ? arrival : `${arrival}L${x + COLUMN_WIDTH} ${y(last)}`;
    }).join("");
  }

  /**
   * From the axis up to the top of this layer; the lower layers are painted over it.
   * @param {number} layer
   */
  area(layer) {
    const steps = this.outline((sample) =>
      layersOf(sample).slice(0, layer + 1).reduce((sum, bytes) => sum + bytes));
    const d = `M${this.x(0)} ${this.y(0)}${steps}H${this.x(this.last[this.axis])}V${this.y(0)}Z`;
    return svg("path", { class: `area ${this.colour(layer)}`, d });
  }

  axes() {
    const byteStep = 2 ** Math.max(0, Math.ceil(Math.log2(this.top / 6)));
    const end = this.last[this.axis];
    const format = this.axis === "events" ? formatNumber : formatTime;
    const levels = ticks(this.top, byteStep).map((bytes) =>
      svg("g", { transform: `translate(${CHART.left} ${this.y(bytes)})` },
        svg("line", { class: "grid", x2: this.x(end) - CHART.left }),
        svg("text", { x: -8, y: 4, "text-anchor": "end" }, formatBytes(bytes).replace(".0", ""))));
    const moments = ticks(end, roundStep((end * 110) / this.width)).map((value) =>
      svg("text", { x: this.x(value), y: CHART.height - 7, "text-anchor": this.anchor(value) },
        format(value)));
    return [...levels, ...moments];
  }

  /**
   * Keeps a label inside the picture.
   * @param {number} value
   */
  anchor(value) {
    return this.x(value) > this.width - 56 ? "end" : "middle";
  }

  draw() {
    this.width = this.chart.clientWidth;
    this.columns = this.findColumns();
    const at = this.peak[this.axis];
    const y = this.y(this.peak.bytes);
    const areas = layersOf(this.peak).map((_, layer) => this.area(layer)).reverse();
    this.chart.replaceChildren(
      svg("svg", { width: this.width, height: CHART.height, "aria-hidden": "true" },
        ...this.axes(), ...areas, ...this.figures.map((figure) => this.line(figure)), this.cursor,
        svg("circle", { class: "peak", cx: this.x(at), cy: y, r: 4 }),
        svg("text", { class: "peak", x: this.x(at), y: y - 12, "text-anchor": this.anchor(at) },
          `peak ${formatBytes(this.peak.bytes)}`)));
    this.select(this.selected);
  }

  /**
   * The sites by their size at that moment, and then all the others.
   * @param {Sample} sample
   */
  legendRows(sample) {
    const { frames } = this.timeline;
    const layers = layersOf(sample);
    /** @type {(layer: number, name: HTMLElement) => HTMLElement} */
    const row = (layer, name) => html("li", {},
      html("span", { class: `swatch ${this.colour(layer)}` }), name,
      html("b", {}, formatBytes(layers[layer])));
    const order = [...frames.keys()].sort((a, b) => layers[b] - layers[a]);
    const hasRest = this.samples.some((other) => layersOf(other).pop());
    return [
      ...order.map((layer) => row(layer, frameView(frames[layer], 34))),
      hasRest && row(frames.length, html("span", { class: "frame" }, "all others")),
    ];
  }

  /** @param {number} index */
  select(index) {
    this.selected = Math.max(0, Math.min(index, this.samples.length - 1));
    const sample = this.samples[this.selected];
    const x = this.x(sample[this.axis]);
    const moment = this.axis === "events" ? `after ${formatCount(sample.events, "event")}`
      : `at ${formatTime(sample.time_us)}`;
    const title = sample === this.peak ? `The peak, ${moment}` : capitalised(moment);
    fill(this.cursor, { x1: x, x2: x }, []);
    fill(this.chart, {
      "aria-valuenow": this.selected,
      "aria-valuemax": this.samples.length - 1,
      "aria-valuetext": `${title}: ${formatBytes(sample.bytes)}`,
    }, []);
    byId("timeline-legend").replaceChildren(
      html("h3", {}, title, html("b", {}, formatBytes(sample.bytes))),
      html("ul", {}, ...this.legendRows(sample), ...this.figures.map((figure) => {
        const bytes = this.figureAt(figure, this.selected);
        return html("li", {}, html("span", { class: `swatch ${figure}` }), FIGURE_NAMES[figure],
          html("b", {}, bytes || figure === "mapped" ? formatBytes(bytes) : NOT_MEASURED));
      })));
  }

  /** @param {PointerEvent} event */
  follow(event) {
    const x = event.clientX - this.chart.getBoundingClientRect().left;
    const distances = this.columns.map((column) => Math.abs(column.x + COLUMN_WIDTH / 2 - x));
    this.select(this.columns[distances.indexOf(Math.min(...distances))].highest);
  }

  /** @param {KeyboardEvent} event */
  press(event) {
    /** @type {Record<string, number>} */
    const targets = {
      ArrowLeft: this.selected - 1,
      ArrowRight: this.selected + 1,
      PageUp: this.selected - 20,
      PageDown: this.selected + 20,
      Home: 0,
      End: Infinity,
    };
    if (!(event.key in targets) || event.altKey) return;
    event.preventDefault();
    this.select(targets[event.key]);
  }
}

/** @param {TimelineView} view */
function offerScopes(view) {
  /** @type {FootprintFigure[]} */
  const known = ["resident", "mapped"];
  const figures = known.filter((figure) => view.highest(figure));
  // In debug mode most of what is resident is heaptrace's own, and rises as the quarantine fills.
  const isGuarded = report.processes.some(({ gated, mode }) => gated && mode === "debug");
  const showsProcess = figures.length > 0 && (view.highest("mapped") > view.peak.bytes ||
    (!isGuarded && view.peak.bytes >= LEAST_HEAP_SHARE * view.highest("resident")));
  view.scaleTo(showsProcess ? figures : []);
  if (!figures.length) return;
  byId("timeline-scope").hidden = false;
  offerChoices(byId("timeline-scope"), ["Heap", "Whole process"], (choice) => {
    view.scaleTo(choice ? figures : []);
    view.draw();
  })(Number(showsProcess));
}

/** @param {Timeline} timeline */
function showTimeline(timeline) {
  const view = new TimelineView(timeline);
  const labels = view.last.time_us ? ["By event", "By time"] : ["By event"];
  /** @param {number} choice */
  const choose = (choice) => {
    view.axis = choice ? "time_us" : "events";
    view.draw();
  };
  const first = Number(view.last.time_us >= SHORTEST_TIMED_US);
  offerScopes(view);
  offerChoices(byId("timeline-axis"), labels, choose)(first);
  choose(first);
  view.chart.addEventListener("pointermove", (event) => view.follow(event));
  view.chart.addEventListener("pointerleave", () => view.select(timeline.peak));
  view.chart.addEventListener("keydown", (event) => view.press(event));
  document.addEventListener("keydown", ({ key }) => key === "Escape" && view.select(timeline.peak));
  onWidthChange(view.chart, () => view.draw());
  if (report.process_count > 1)
    byId("timeline-note").append(`Of the process that peaked highest: ${timeline.command}`);
}
