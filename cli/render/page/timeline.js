// The charts of memory over time. Each is drawn in the screen's own pixels, so
// its text has one size at any width.

/* global d3, findElement, add, unitOf, formatBytes */
/* exported showTimeline */

const PERIODS = [
  { name: "d", size: 86400 },
  { name: "h", size: 3600 },
  { name: "min", size: 60 },
];
const MARGIN = { left: 66, right: 16, top: 16, bottom: 22 };

/**
 * Undefined outside the time that it covers.
 * @param {Series} series
 * @param {number} time
 */
function pointAt(series, time) {
  const last = series.points[series.points.length - 1];
  // A dead process was last read just before it was last seen.
  const secondsOfGrace = 1.5;
  return time > last[0] + secondsOfGrace ? undefined : series.points.filter((point) => point[0] <= time).pop();
}

class TimeChart {
  /**
   * @param {HTMLElement} parent
   * @param {Chart} chart
   * @param {Timeline} timeline
   */
  constructor(parent, chart, timeline) {
    this.chart = chart;
    this.timeline = timeline;
    this.period = PERIODS.find((one) => timeline.seconds > 3 * one.size) || { name: "s", size: 1 };
    /** @type {Set<Series>} */
    this.hidden = new Set();
    this.time = timeline.seconds;
    this.x = d3.scaleLinear().domain([0, Math.max(timeline.seconds, 0.1) / this.period.size]).clamp(true);
    this.height = chart.onset === null ? 250 : 170;

    const figure = add(parent, "figure");
    if (chart.title !== "") add(figure, "figcaption", chart.title, chart.series[0].grows ? "growing" : "");
    this.svg = figure.appendChild(document.createElementNS("http://www.w3.org/2000/svg", "svg"));
    d3.select(this.svg).attr("height", this.height).attr("tabindex", 0).attr("role", "img")
      .attr("aria-label", `${chart.title || "Memory over time."} The arrow keys move through its values.`);
    const readout = add(figure, "div", "", "legend");
    readout.setAttribute("role", "status");
    this.moment = add(readout, "span", "", "moment quiet");
    this.values = chart.series.map((series) => this.addToLegend(readout, series));
    this.note = add(figure, "p", "", "quiet");
  }

  show() {
    this.svg.addEventListener("pointermove", (event) => {
      this.moveTo(this.x.invert(event.clientX - this.svg.getBoundingClientRect().left) * this.period.size);
    });
    this.svg.addEventListener("pointerleave", (event) => {
      if (event.pointerType === "mouse") this.moveTo(this.timeline.seconds);
    });
    this.svg.addEventListener("keydown", (event) => {
      const step = this.timeline.seconds / 50;
      const time = new Map([
        ["ArrowLeft", this.time - step], ["ArrowRight", this.time + step], ["Home", 0], ["End", this.timeline.seconds],
      ]).get(event.key);
      if (time === undefined) return;
      event.preventDefault();
      this.moveTo(time);
    });
    window.addEventListener("resize", () => this.draw());
    this.draw();
  }

  /** @param {Series} series */
  colorOf(series) {
    if (series.role !== "site") return series.role === "rss" ? "var(--rss)" : "var(--heap)";
    const alike = this.timeline.whole.series.filter((one) => one.role === "site" && one.grows === series.grows);
    return `var(--${series.grows ? "rising" : "site"}${alike.findIndex((one) => one.name === series.name)})`;
  }

  /**
   * Returns the place for its value.
   * @param {HTMLElement} legend
   * @param {Series} series
   */
  addToLegend(legend, series) {
    const button = add(legend, "button", series.name + (series.grows && this.chart.onset === null ? " ↑" : ""));
    button.style.borderColor = this.colorOf(series);
    button.setAttribute("aria-pressed", "true");
    button.toggleAttribute("disabled", this.chart.series.length === 1);
    button.addEventListener("click", () => {
      if (!this.hidden.delete(series)) this.hidden.add(series);
      button.setAttribute("aria-pressed", String(!this.hidden.has(series)));
      this.draw();
    });
    return add(button, "b");
  }

  /** @param {number} time */
  xOf(time) {
    return this.x(time / this.period.size);
  }

  /** @param {number} time */
  moveTo(time) {
    this.time = Math.max(0, Math.min(time, this.timeline.seconds));
    const isAtEnd = this.time === this.timeline.seconds;
    const after = `${(this.time / this.period.size).toFixed(1)} ${this.period.name}`;
    this.moment.textContent = isAtEnd ? `At ${after} (${this.timeline.end}):` : `At ${after}:`;
    this.chart.series.forEach((series, index) => {
      const point = pointAt(series, this.time);
      this.values[index].textContent = point ? (point[2] && !isAtEnd ? "~" : "") + formatBytes(point[1]) : "not read";
    });
    d3.select(/** @type {Element} */ (this.svg.querySelector(".cursor")))
      .attr("d", `M${this.xOf(this.time)},${MARGIN.top}V${this.height - MARGIN.bottom}`);
  }

  /**
   * From 0, unless a rise would then be too small to see.
   * @param {Series[]} shown
   * @param {number} highestMark
   */
  levelsToShow(shown, highestMark) {
    const onset = this.chart.onset;
    const highest = Math.max(1, highestMark, ...shown.map((one) => Math.max(...one.points.map((point) => point[1]))));
    if (onset === null) return [0, highest];
    const since = shown[0].points.filter((point, index, all) => (all[index + 1] || [Infinity])[0] > onset);
    const lowest = Math.min(...since.map((point) => point[1]));
    return lowest > 0.75 * highest && lowest < highest ? [lowest - (highest - lowest) / 4, highest] : [0, highest];
  }

  draw() {
    const [top, bottom, left, right] =
      [MARGIN.top, this.height - MARGIN.bottom, MARGIN.left, this.svg.clientWidth - MARGIN.right];
    const shown = this.chart.series.filter((series) => !this.hidden.has(series));
    const isShown = (/** @type {string} */ role) => shown.some((series) => series.role === role);
    const hasRss = this.chart.series.some((series) => series.role === "rss");
    const limit = isShown(hasRss ? "rss" : "heap") ? this.chart.limit : null;
    const peak = isShown("heap") ? this.chart.peak : null;
    const [lowest, highest] = this.levelsToShow(shown, Math.max(limit || 0, peak ? peak[1] : 0));
    const unit = unitOf(highest);
    const y = d3.scaleLinear().domain([lowest / unit.size, highest / unit.size])
      .range([bottom, top]).nice(4).clamp(true);
    const yOf = (/** @type {number} */ bytes) => y(bytes / unit.size);
    this.x.range([left, right]);
    this.note.textContent = (y.domain()[0] > 0 ? "The scale does not start at 0. " : "") + this.chart.note;

    this.svg.replaceChildren();
    const svg = d3.select(this.svg);
    /** @type {(text: string, x: number, y: number) => void} */
    const mark = (text, x, level) => {
      const isLeft = x < (left + right) / 2;
      svg.append("text").attr("class", "mark").attr("x", x + (isLeft ? 5 : -5)).attr("y", level - 5)
        .attr("text-anchor", isLeft ? "start" : "end").text(text);
    };
    const onset = this.chart.onset === null ? null : this.xOf(this.chart.onset);
    const hasOnset = onset !== null && this.chart.series[0].grows;
    if (hasOnset) svg.append("path").attr("class", "since").attr("d", `M${onset},${top}H${right}V${bottom}H${onset}`);
    const label = (/** @type {string} */ name) => (/** @type {number} */ value) => `${+value.toFixed(6)} ${name}`;
    svg.append("g").attr("class", "axis time").attr("transform", `translate(0,${bottom})`)
      .call(d3.axisBottom(this.x).ticks(Math.max(2, (right - left) / 90)).tickFormat(label(this.period.name)));
    svg.append("g").attr("class", "axis bytes").attr("transform", `translate(${left},0)`)
      .call(d3.axisLeft(y).ticks(highest > 4 ? 4 : 1).tickSize(left - right).tickFormat(label(unit.name)));
    svg.append("path").attr("class", "cursor");
    // What grows goes on top.
    const rises = (/** @type {Series} */ series) => Number(series.grows && series.role === "site");
    for (const series of shown.sort((a, b) => rises(a) - rises(b))) {
      const group = svg.append("g").attr("class", `series ${rises(series) ? "rises" : series.role}`)
        .attr("data-name", series.name).attr("style", `color: ${this.colorOf(series)}`);
      const [known, guessed] = this.stepsOf(series.points, yOf);
      group.append("path").attr("d", known);
      group.append("path").attr("class", "guess").attr("d", guessed);
    }
    if (onset !== null) {
      svg.append("path").attr("class", "onset").attr("d", `M${onset},${top}V${bottom}`);
      mark(hasOnset ? "onset" : "oldest sample", onset, top);
    }
    if (limit !== null) {
      svg.append("path").attr("class", "limit").attr("d", `M${left},${yOf(limit)}H${right}`);
      mark(`limit, ${formatBytes(limit)}`, left, yOf(limit));
    }
    if (peak !== null) {
      svg.append("circle").attr("class", "peak").attr("cx", this.xOf(peak[0])).attr("cy", yOf(peak[1])).attr("r", 3.5);
      mark(`the heap's peak, ${formatBytes(peak[1])}`, this.xOf(peak[0]), yOf(peak[1]));
    }
    this.moveTo(this.time);
  }

  /**
   * The paths of what is known and of what is a guess, with no slope in either.
   * @param {Point[]} points
   * @param {(bytes: number) => number} yOf
   */
  stepsOf(points, yOf) {
    const paths = ["", ""];
    let last = -1;
    points.forEach(([time, bytes, isGuess], index) => {
      const next = points[index + 1] || points[index];
      const path = Number(isGuess || (next[2] && next[0] === time));
      if (path !== last) paths[path] += `M${this.xOf(time).toFixed(1)},${yOf(bytes).toFixed(1)}`;
      paths[path] += `H${this.xOf(next[0]).toFixed(1)}V${yOf(next[1]).toFixed(1)}`;
      last = path;
    });
    return paths;
  }
}

/** @param {Timeline | null} timeline */
function showTimeline(timeline) {
  const remark = findElement("#timeline > p");
  if (timeline === null) {
    remark.textContent = "There is no chart, since only a ledger has a history.";
    return;
  }
  const hasGuess = timeline.whole.series.some((series) => series.points.some((point) => point[2]));
  remark.textContent =
    `Times count from ${timeline.origin}. Point at a chart for its values, and click a name to hide its line.` +
    (hasGuess ? " Where a line is dashed, its level was not recorded, and a step may have come at another time." : "");
  findElement("#rising").hidden = timeline.growth.length === 0;
  if (timeline.growth.some((chart) => !chart.series[0].grows)) findElement("#rising h2").append(", or may");
  const charts = timeline.growth.map((chart) => new TimeChart(findElement("#rising .charts"), chart, timeline));
  charts.push(new TimeChart(findElement("#timeline .charts"), timeline.whole, timeline));
  // Their widths are known only once all are there.
  for (const chart of charts) chart.show();
}
