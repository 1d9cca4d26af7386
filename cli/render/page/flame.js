// The flame graph. Only the frames that are wide enough to see get an element.

/* global d3, findElement, add, formatBytes, formatShare */
/* exported FlameGraph */

/** @typedef {d3.Node<number>} Frame */

const ROW_HEIGHT = 18;
const NARROWEST_SHARE = 0.002;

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
    this.root = this.layOut();
    this.focus = this.root;
  }

  show() {
    findElement("#flame").hidden = false;
    if (this.flame.largestCut > 0) {
      findElement("#cut").textContent =
        `Calls with ${formatShare(this.flame.largestCut)} or less count under their callers, ` +
        "and a search may miss them. pprof shows them all.";
    }
    this.view.addEventListener("change", () => this.zoom((this.root = this.layOut())));
    findElement("#reset").addEventListener("click", () => this.zoom(this.root));
    this.search.addEventListener("input", () => this.draw());
    this.search.addEventListener("keydown", (event) => {
      const [largest] = this.outermostMatches().sort((a, b) => b.value - a.value);
      if (event.key === "Enter" && largest) this.zoom(largest);
    });
    this.draw();
  }

  layOut() {
    const own = this.flame.views[this.view.selectedIndex].own;
    const root = d3.hierarchy(0, (/** @type {number} */ node) => this.children[node])
      .sum((node) => own[node])
      .sort((a, b) => b.value - a.value);
    return /** @type {(root: Frame) => Frame} */ (d3.partition())(root);
  }

  /** @param {Frame} frame */
  nameOf(frame) {
    return this.flame.strings[this.flame.names[frame.data]];
  }

  /** @param {Frame} frame */
  describe(frame) {
    return `${this.nameOf(frame)}: ${formatBytes(frame.value)}, ${formatShare(frame.value / this.root.value)}`;
  }

  /** @param {Frame} frame */
  matches(frame) {
    const wanted = this.search.value.trim().toLowerCase();
    return wanted !== "" && frame.depth > 0 && this.nameOf(frame).toLowerCase().includes(wanted);
  }

  /** No one of them lies under another, so their bytes add up. */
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

  /** @param {Frame} frame */
  zoom(frame) {
    this.focus = frame;
    this.draw();
  }

  draw() {
    findElement("#frames").replaceChildren();
    for (const frame of this.focus.ancestors().slice(1)) this.drawFrame(frame, 0, 1).classList.add("above");
    const span = this.focus.x1 - this.focus.x0;
    let deepest = 0;
    const pending = [this.focus];
    for (const frame of pending) {
      const width = (frame.x1 - frame.x0) / span;
      if (width < NARROWEST_SHARE) continue;
      this.drawFrame(frame, (frame.x0 - this.focus.x0) / span, width);
      deepest = Math.max(deepest, frame.depth);
      for (const child of frame.children || []) pending.push(child);
    }
    findElement("#frames").style.height = `${(deepest + 1) * ROW_HEIGHT}px`;
    findElement("#detail").textContent = `${this.describe(this.focus)}. Click a call to zoom in.`;
    const bytes = this.outermostMatches().reduce((sum, frame) => sum + frame.value, 0);
    const amount = `${this.flame.largestCut > 0 ? "at least " : ""}${formatBytes(bytes)}`;
    const result = bytes > 0
      ? `Matches hold ${amount}, ${formatShare(bytes / this.root.value)}. Enter zooms to the largest.`
      : "No match.";
    findElement("#matched").textContent = this.search.value.trim() === "" ? "" : result;
  }

  /**
   * @param {Frame} frame
   * @param {number} left
   * @param {number} width
   */
  drawFrame(frame, left, width) {
    const label = width > 10 * NARROWEST_SHARE ? this.nameOf(frame) : "";
    const element = add(findElement("#frames"), "div", label, this.matches(frame) ? "frame match" : "frame");
    Object.assign(element.style, {
      left: `${100 * left}%`,
      width: `${100 * width}%`,
      top: `${frame.depth * ROW_HEIGHT}px`,
      background: `hsl(${14 + ((this.flame.names[frame.data] * 17) % 38)}, 88%, 72%)`,
    });
    element.title = this.describe(frame);
    element.addEventListener("click", () => this.zoom(frame));
    return element;
  }
}
