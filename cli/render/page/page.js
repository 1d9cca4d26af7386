// Fills in the page: its sentences and tables, and then the two charts.

/* global findElement, add, formatBytes, formatShare, showTimeline, FlameGraph */

/** @param {PageData} data */
function showSentences(data) {
  document.title = `heapsift: ${data.subject}`;
  findElement("#subject").textContent = data.subject;
  findElement("#answer").textContent = data.answer;
  findElement("#growth").textContent = data.growth;
  findElement("#growth").classList.toggle("alarming", data.grows);
  add(findElement("#advice"), "p", `What to do: ${data.advice.join(" ")}`);
  add(findElement("#notes"), "p", data.notes.join(" "));
  findElement("footer").textContent = `Written by heapsift ${data.version}. A size with ± is an estimate from samples.`;
}

/** @param {PageData} data */
function showParts(data) {
  findElement("#parts").hidden = false;
  const total = data.parts.reduce((sum, part) => sum + part.bytes, 0);
  findElement("#parts h2").textContent = data.resident ? `RSS: ${formatBytes(total)}` : "Requested, resident or not";
  for (const part of data.parts) {
    const row = add(findElement("#parts tbody"), "tr");
    add(row, "td", formatBytes(part.bytes), "number");
    add(add(row, "td", part.title), "div", "", "bar").style.width = `${(100 * part.bytes) / total}%`;
    add(row, "td", `${Math.round((100 * part.bytes) / total)}%`, "number");
  }
}

/** @param {Site[]} sites */
function showSites(sites) {
  const shownAtFirst = 8;
  findElement("#sites").hidden = false;
  const rows = sites.map((site, index) => {
    const row = add(findElement("#sites tbody"), "tr");
    const size = Math.abs(site.bytes);
    const error = site.error > size / 100 ? ` ±${formatShare(site.error / size)}` : "";
    add(row, "td", formatBytes(site.bytes) + error, "number");
    add(row, "td", site.count, "number");
    add(row, "td", site.verdict, site.verdict === "growing" ? "verdict growing" : "verdict");
    const cell = add(row, "td");
    const details = add(cell, "details");
    add(details, "summary", site.site);
    add(details, "pre", site.stack.join("\n"));
    add(cell, "div", site.trend, "quiet");
    add(cell, "div", site.holders.join("; "), "holders");
    row.hidden = index >= shownAtFirst;
    return row;
  });
  const more = findElement("#sites button");
  more.hidden = sites.length <= shownAtFirst;
  more.addEventListener("click", () => {
    for (const row of rows) row.hidden = false;
    more.hidden = true;
  });
}

/** @param {Changes} changes */
function showChanges(changes) {
  findElement("#changes").hidden = false;
  findElement("#changes p").textContent =
    `The earlier profile, of ${changes.base}, had ${formatBytes(changes.before)} in use, ` +
    `against ${formatBytes(changes.after)} in this one.`;
  for (const change of changes.rows) {
    const row = add(findElement("#changes tbody"), "tr");
    const size = Math.abs(change.after - change.before);
    const grew = change.after > change.before;
    const error = change.error > size / 100 ? ` ±${formatBytes(change.error)}` : "";
    const style = grew && size > change.error ? "number growing" : "number";
    add(row, "td", (grew ? "+" : "−") + formatBytes(size) + error, style);
    add(row, "td", formatBytes(change.before), "number");
    add(row, "td", formatBytes(change.after), "number");
    add(row, "td", change.site);
  }
}

/** @param {PageData} data */
function showPage(data) {
  showSentences(data);
  if (data.changes) showChanges(data.changes);
  if (data.timeline && data.timeline.series.length > 0) showTimeline(data.timeline);
  if (data.timeline && data.parts.length > 0) showParts(data);
  if (data.sites.length > 0) showSites(data.sites);
  if (data.flame.views.length > 0) new FlameGraph(data.flame).show();
}

showPage(JSON.parse(findElement("#data").textContent || ""));
