// The page's tables. Their text comes finished, so these only lay it out.

/* global findElement, add, formatBytes */
/* exported showParts, showChanges, showSites, showHolders, showChurn */

/**
 * @template Row
 * @param {string} section
 * @param {Table<Row>} table
 * @param {string[]} headings Those of figures. The last column has the name.
 * @param {string} lastHeading
 * @param {(line: HTMLElement, row: Row) => void} fill
 */
function showTable(section, table, headings, lastHeading, fill) {
  const shownAtFirst = 8;
  const place = findElement(`${section} .rows`);
  if (table.rows.length > 0) {
    const element = add(place, "table");
    const head = add(add(element, "thead"), "tr");
    for (const heading of headings) add(head, "th", heading, heading === "Verdict" ? "word" : "number");
    add(head, "th", lastHeading);
    const body = add(element, "tbody");
    const lines = table.rows.map((row, index) => {
      const line = add(body, "tr");
      fill(line, row);
      line.hidden = index >= shownAtFirst;
      return line;
    });
    const label = `Show ${lines.length - shownAtFirst} more`;
    const more = add(place, "button", label);
    more.hidden = lines.length <= shownAtFirst;
    more.addEventListener("click", () => {
      for (const line of lines.slice(shownAtFirst)) line.hidden = !line.hidden;
      more.textContent = lines[shownAtFirst].hidden ? label : "Show fewer";
    });
  }
  add(place, "p", table.note, "quiet");
}

/**
 * @param {HTMLElement} line
 * @param {Placed} row
 */
function addSite(line, row) {
  const cell = add(line, "td");
  const details = add(cell, "details");
  add(details, "summary", row.site);
  add(details, "pre", row.stack.join("\n"));
  return cell;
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

/** @param {Changes} changes */
function showChanges(changes) {
  showTable("#changes", changes, ["Change", "Base", "New"], "Line (opens its stack)", (line, row) => {
    add(line, "td", `${row.change} ${row.error}`.trim(), row.grew ? "number growing" : "number");
    add(line, "td", row.before, "number").dataset.label = "from";
    add(line, "td", row.after, "number").dataset.label = "to";
    addSite(line, row);
  });
}

/** @param {PageData["sites"]} sites */
function showSites(sites) {
  findElement("#sites h2").textContent = sites.title;
  const hasVerdicts = sites.rows.some((row) => row.verdict !== "");
  const headings = hasVerdicts ? ["Size", "Count", "Verdict"] : ["Size", "Count"];
  showTable("#sites", sites, headings, "Site (opens its stack)", (line, row) => {
    add(line, "td", `${row.size} ${row.error}`.trim(), "number");
    add(line, "td", row.count, "number");
    if (hasVerdicts) add(line, "td", row.verdict, row.verdict === "growing" ? "word growing" : "word");
    const cell = addSite(line, row);
    add(cell, "p", row.trend, "quiet");
    add(cell, "p", row.holders.join("; "), "quiet");
  });
}

/** @param {Table<Holder>} holders */
function showHolders(holders) {
  showTable("#holders", holders, ["Size"], "Holder", (line, row) => {
    add(line, "td", row.size, "number");
    add(add(line, "td", row.holder), "p", row.site, "quiet");
  });
}

/** @param {PageData["churn"]} churn */
function showChurn(churn) {
  findElement("#churn p").textContent = `${churn.summary} ${churn.caveat}`.trim();
  showTable("#churn", churn, ["Calls", "Share", "Allocated"], "Line (opens its stack)", (line, row) => {
    add(line, "td", `${row.calls} ${row.error}`.trim(), "number");
    add(line, "td", row.share, "number");
    add(line, "td", row.allocated, "number");
    add(addSite(line, row), "p", row.lifetimes, "quiet");
  });
}
