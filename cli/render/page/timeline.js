// The chart of the largest sites over the process's life.

/* global d3, findElement, add, unitOf */
/* exported showTimeline */

/**
 * @param {Timeline} timeline
 * @param {Set<Series>} hidden
 */
function drawTimeline(timeline, hidden) {
  const [left, right, top, bottom] = [64, 745, 16, 226];
  const shown = timeline.series.filter((series) => !hidden.has(series));
  const highest = Math.max(1, ...shown.map((series) => Math.max(...series.points.map((point) => point[1]))));
  const unit = unitOf(highest);
  const periods = [
    { name: "d", size: 86400 },
    { name: "h", size: 3600 },
    { name: "min", size: 60 },
  ];
  const period = periods.find((one) => timeline.seconds > 3 * one.size) || { name: "s", size: 1 };
  const x = d3.scaleLinear().domain([0, Math.max(timeline.seconds, 0.1) / period.size]).range([left, right]);
  const y = d3.scaleLinear().domain([0, highest / unit.size]).range([bottom, top]).nice();

  findElement("#timeline svg").replaceChildren();
  const chart = d3.select(findElement("#timeline svg"));
  chart.append("g").attr("transform", `translate(0,${bottom})`)
    .call(d3.axisBottom(x).ticks(8).tickFormat((value) => `${value} ${period.name}`));
  chart.append("g").attr("transform", `translate(${left},0)`)
    .call(d3.axisLeft(y).ticks(5).tickFormat((value) => `${value} ${unit.name}`));
  chart.append("path").attr("d", `M${right},${top}V${bottom}`).attr("stroke", "#9aa4b1");
  chart.append("text").attr("x", right).attr("y", top - 5).attr("text-anchor", "end")
    .attr("font-size", 11).text(timeline.end);
  const line = /** @type {d3.Line<Point>} */ (d3.line())
    .x((point) => x(point[0] / period.size))
    .y((point) => y(point[1] / unit.size));
  for (const series of shown) {
    chart.append("path").attr("d", line(series.points))
      .attr("class", series.partial ? "series partial" : "series")
      .attr("stroke", d3.schemeTableau10[timeline.series.indexOf(series)])
      .append("title").text(series.name);
  }
}

/** @param {Timeline} timeline */
function showTimeline(timeline) {
  findElement("#timeline").hidden = false;
  /** @type {Set<Series>} */
  const hidden = new Set();
  timeline.series.forEach((series, index) => {
    const button = add(findElement("#timeline .legend"), "button", series.name);
    button.style.borderColor = d3.schemeTableau10[index];
    button.setAttribute("aria-pressed", "true");
    button.addEventListener("click", () => {
      if (!hidden.delete(series)) hidden.add(series);
      button.setAttribute("aria-pressed", String(!hidden.has(series)));
      drawTimeline(timeline, hidden);
    });
  });
  findElement("#timeline p").textContent =
    "Click a name to hide its line and rescale the rest." +
    (timeline.series.some((series) => series.partial)
      ? " A dashed line is partly a guess, since its history was not recorded."
      : "");
  drawTimeline(timeline, hidden);
}
