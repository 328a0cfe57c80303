// The data, and what every section is built with. Text enters the page only as text nodes.
"use strict";

/** @type {ReportData} */
const report = JSON.parse(byId("data").textContent || "");

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @template {Element} T
 * @param {T} element
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  for (const child of children) if (child) element.append(child);
  return element;
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

const NOT_MEASURED = "not measured";
const numberFormat = new Intl.NumberFormat("en-US", { maximumFractionDigits: 2 });

/** @param {number} number */
function formatNumber(number) {
  return numberFormat.format(number);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function formatCount(count, noun) {
  return `${formatNumber(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} bytes */
function formatBytes(bytes) {
  if (bytes < 1024) return `${formatNumber(bytes)} B`;
  const power = Math.floor(Math.log2(bytes) / 10);
  return `${(bytes / 1024 ** power).toFixed(1)} ${"KMGTPE"[power - 1]}iB`;
}

/**
 * @param {number} part
 * @param {number} whole
 */
function formatShare(part, whole) {
  return `${(whole ? (100 * part) / whole : 0).toFixed(1)}%`;
}

/** @param {string} text */
function capitalised(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * Where a C++ name is longer than `room`, drops its parameters and template arguments, and then
 * its scopes from the outermost in.
 * @param {string} name
 * @param {number} room in characters
 */
function briefName(name, room) {
  if (name.length <= room || name.includes("operator")) return name;
  let depth = 0;
  const bare = [...name].filter((character) => {
    depth += Number("<(".includes(character));
    const isOutside = depth === 0;
    depth -= Number(depth > 0 && ">)".includes(character));
    return isOutside;
  });
  const scopes = bare.join("").replace(/ const$/, "").split("::").filter(Boolean);
  while (scopes.length > 1 && scopes.join("::").length > room) scopes.shift();
  return scopes.join("::") || name;
}

/**
 * The style sheet cuts it at the start, which keeps a path's file name and line.
 * @param {string} place
 */
function placeView(place) {
  return html("span", { class: "place" }, html("bdi", { dir: "ltr" }, place));
}

/** @param {FrameIndex} index */
function frameText(index) {
  return `${report.frames[index].name} ${report.frames[index].place}`;
}

/**
 * @param {FrameIndex} index
 * @param {number} room for the name, in characters
 */
function frameView(index, room = 60) {
  const { name, place, own } = report.frames[index];
  return html("span", { class: own ? "frame own" : "frame", title: frameText(index) },
    html("span", { class: "name" }, briefName(name, room)), " ",
    placeView(place));
}

/**
 * Buttons of which one is pressed. Returns the function that shows which.
 * @param {HTMLElement} group
 * @param {string[]} labels
 * @param {(index: number) => void} choose
 */
function offerChoices(group, labels, choose) {
  const buttons = labels.map((label) => html("button", { type: "button" }, label));
  /** @param {number} chosen */
  const mark = (chosen) =>
    buttons.forEach((button, i) => button.setAttribute("aria-pressed", String(i === chosen)));
  buttons.forEach((button, i) => button.addEventListener("click", () => {
    mark(i);
    choose(i);
  }));
  group.append(...buttons);
  return mark;
}

/**
 * `search` is given a test for texts, or null when the box is empty.
 * @param {string} id
 * @param {(matches: ((text: string) => boolean) | null) => void} search
 */
function onSearch(id, search) {
  const input = /** @type {HTMLInputElement} */ (byId(id));
  input.addEventListener("input", () => {
    const wanted = input.value.trim().toLowerCase();
    search(wanted ? (text) => text.toLowerCase().includes(wanted) : null);
  });
}

/**
 * @param {HTMLElement} element
 * @param {() => void} draw
 */
function onWidthChange(element, draw) {
  let width = element.clientWidth;
  window.addEventListener("resize", () => {
    if (element.clientWidth !== width) draw();
    width = element.clientWidth;
  });
}
