// The flame graph. Only the frames that are wide enough to see get an element.
// Its view, search and zoom are kept in the address, so they survive Back and a
// reload, and can be sent to a colleague.

/* global d3, findElement, add, formatBytes, formatShare */
/* exported showFlame */

/** @typedef {d3.Node<number>} Frame */

const ROW_HEIGHT = 20;
const NARROWEST_SHARE = 0.002;
const NARROWEST_LABEL = 28;  // In pixels.

class FlameGraph {
  /** @param {Flame} flame */
  constructor(flame) {
    this.flame = flame;
    this.view = /** @type {HTMLSelectElement} */ (findElement("#view"));
    this.search = /** @type {HTMLInputElement} */ (findElement("#search"));
    /** @type {number[][]} */
    this.children = flame.parents.map(() => []);
    flame.parents.forEach((parent, node) => node > 0 && this.children[parent].push(node));
    for (const view of flame.views) add(this.view, "option", view.title);
    /** @type {Map<Frame, HTMLElement>} */
    this.elements = new Map();
    this.root = this.layOut();
    this.zoomed = this.root;
    this.current = this.root;  // The one frame that Tab stops at.
  }

  show() {
    findElement("#graph").hidden = false;
    this.view.addEventListener("change", () => this.zoom((this.root = this.layOut())));
    findElement("#reset").addEventListener("click", () => this.zoom(this.root));
    this.search.addEventListener("input", () => this.zoom(this.zoomed));
    this.search.addEventListener("keydown", (event) => {
      if (event.key !== "Enter") return;
      const [largest] = this.outermostMatches().sort((a, b) => b.value - a.value);
      if (largest) this.zoom(largest);
    });
    findElement("#frames").addEventListener("keydown", (event) => this.followKey(event));
    findElement("#frames").addEventListener("pointerleave", () => this.tell(this.current));
    window.addEventListener("hashchange", () => this.restore());
    window.addEventListener("resize", () => this.draw());
    this.restore();
  }

  restore() {
    const state = new URLSearchParams(location.hash.slice(1));
    const title = state.get("view") || this.flame.first;
    this.view.selectedIndex = Math.max(this.flame.views.findIndex((view) => view.title === title), 0);
    this.search.value = state.get("search") || "";
    this.root = this.layOut();
    const node = Number(state.get("zoom"));
    this.zoomed = this.root.descendants().find((frame) => frame.data === node && frame.value > 0) || this.root;
    this.current = this.zoomed;
    this.draw();
  }

  /** @param {Frame} frame */
  zoom(frame) {
    this.zoomed = this.current = frame;
    this.draw();
    const state = new URLSearchParams({ view: this.view.value, search: this.search.value, zoom: String(frame.data) });
    history.replaceState(null, "", `#${state}`);
  }

  layOut() {
    const own = this.flame.views[this.view.selectedIndex].own;
    const root = d3.hierarchy(0, (/** @type {number} */ node) => this.children[node])
      .sum((node) => own[node])
      .sort((a, b) => b.value - a.value);
    return /** @type {(root: Frame) => Frame} */ (d3.partition())(root);
  }

  /**
   * @param {Frame} frame
   * @param {boolean} hasPath
   */
  nameOf(frame, hasPath) {
    const [name, file, line] = this.flame.places[this.flame.names[frame.data]];
    return line === 0 || file === "" ? name : `${name} (${hasPath ? file : file.split("/").pop()}:${line})`;
  }

  /** @param {number} value */
  describe(value) {
    const counts = this.flame.views[this.view.selectedIndex].counts;
    const amount = counts ? `${value.toLocaleString("en")} calls` : formatBytes(value);
    return `${amount}, ${formatShare(value / this.root.value)}`;
  }

  /** @param {Frame} frame */
  tell(frame) {
    findElement("#detail").textContent = `${this.nameOf(frame, true)}: ${this.describe(frame.value)}`;
  }

  /** @param {Frame} frame */
  matches(frame) {
    const wanted = this.search.value.trim().toLowerCase();
    // Line 4 is not line 42.
    const text = /:\d+$/.test(wanted) ? `${wanted})` : wanted;
    return wanted !== "" && frame.depth > 0 &&
      [true, false].some((hasPath) => this.nameOf(frame, hasPath).toLowerCase().includes(text));
  }

  /** No one of them lies under another, so their values add up. */
  outermostMatches() {
    const found = [];
    const pending = [this.root];
    for (const frame of pending) {
      if (frame.value === 0) continue;
      if (this.matches(frame)) found.push(frame);
      else for (const child of frame.children || []) pending.push(child);
    }
    return found;
  }

  /** @param {KeyboardEvent} event */
  followKey(event) {
    const row = [...this.elements.keys()].filter((frame) => frame.depth === this.current.depth);
    const targets = new Map([
      ["ArrowLeft", row[row.indexOf(this.current) - 1]],
      ["ArrowRight", row[row.indexOf(this.current) + 1]],
      ["ArrowUp", this.current.parent],
      ["ArrowDown", (this.current.children || [])[0]],
      ["Escape", this.zoomed.parent],
    ]);
    if (!targets.has(event.key)) return;
    event.preventDefault();
    const target = targets.get(event.key);
    if (target && event.key === "Escape") this.zoom(target);
    if (target) this.focus(target);
  }

  /** @param {Frame} frame */
  focus(frame) {
    const element = this.elements.get(frame);
    if (element === undefined) return;
    for (const other of this.elements.values()) other.tabIndex = other === element ? 0 : -1;
    this.current = frame;
    element.focus();
    this.tell(frame);
  }

  draw() {
    const frames = findElement("#frames");
    const pixels = frames.clientWidth;
    frames.replaceChildren();
    this.elements.clear();
    for (const frame of this.zoomed.ancestors().slice(1)) this.drawFrame(frame, 0, 1, pixels).classList.add("above");
    const span = this.zoomed.x1 - this.zoomed.x0;
    let deepest = 0;
    const pending = [this.zoomed];
    for (const frame of pending) {
      const width = (frame.x1 - frame.x0) / span;
      if (width < NARROWEST_SHARE) continue;
      this.drawFrame(frame, (frame.x0 - this.zoomed.x0) / span, width, pixels);
      deepest = Math.max(deepest, frame.depth);
      for (const child of frame.children || []) pending.push(child);
    }
    frames.style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    this.tell(this.current);
    const value = this.outermostMatches().reduce((sum, frame) => sum + frame.value, 0);
    const result = value > 0
      ? `Matches have ${this.flame.largestCut > 0 ? "at least " : ""}${this.describe(value)}. ` +
        "Enter zooms to the largest."
      : "No match.";
    findElement("#matched").textContent = this.search.value.trim() === "" ? "" : result;
  }

  /**
   * @param {Frame} frame
   * @param {number} left
   * @param {number} width
   * @param {number} pixels Of the whole graph.
   */
  drawFrame(frame, left, width, pixels) {
    const name = this.nameOf(frame, false);
    const element = add(findElement("#frames"), "button", width * pixels > NARROWEST_LABEL ? name : "",
      this.matches(frame) ? "frame match" : "frame");
    Object.assign(element.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${frame.depth * ROW_HEIGHT}px`,
    });
    element.style.setProperty("--hue", String(160 + ((this.flame.names[frame.data] * 23) % 70)));
    element.title = `${name}: ${this.describe(frame.value)}`;
    element.tabIndex = frame === this.current ? 0 : -1;
    element.addEventListener("pointerenter", () => this.tell(frame));
    element.addEventListener("click", () => {
      this.zoom(frame);
      this.focus(frame);
    });
    this.elements.set(frame, element);
    return element;
  }
}

/** @param {Flame} flame */
function showFlame(flame) {
  if (flame.views.length === 0) {
    findElement("#cut").textContent = "There is no sample to draw.";
    return;
  }
  const cut = `Calls with ${formatShare(flame.largestCut)} or less count under their callers, ` +
    "and a search may miss them. pprof shows them all. ";
  const runtime = "Where a stack has a script's lines, the interpreter's own calls are left out.";
  findElement("#cut").textContent = (flame.largestCut > 0 ? cut : "") + (flame.omitsRuntime ? runtime : "");
  new FlameGraph(flame).show();
}
