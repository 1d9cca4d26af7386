// Fills in the page: its sentences, and then its tables and charts.

/* global findElement, add, showParts, showChanges, showSites, showHolders, showChurn, showTimeline, showFlame */

/** @param {PageData} data */
function showSentences(data) {
  document.title = `heapsift: ${data.subject}`;
  findElement("#subject").textContent = data.subject;
  findElement("#date").textContent = data.date;
  findElement("#answer").textContent = data.answer;
  findElement("#growth").textContent = data.growth;
  findElement("#growth").classList.toggle("alarming", data.grows);
  findElement("#advice").textContent = `What to do: ${data.advice.join(" ")}`;
  for (const note of data.notes) add(findElement("#notes"), "li", note);
  findElement("footer").textContent =
    `Written by heapsift ${data.version}. A figure with ± is an estimate from samples. ` +
    "A temporary block is one that its thread freed or resized before it allocated anything else.";
}

/** @param {Changes} changes */
function showComparison(changes) {
  findElement("#changes").hidden = false;
  findElement("#change").textContent = changes.answer;
  findElement("#change").classList.toggle("alarming", changes.grows);
  for (const sentence of changes.sentences) add(findElement("#sides"), "p", sentence);
  showChanges(changes);
  for (const note of changes.notes) add(findElement("#changes ul"), "li", note);
  // It is of the comparison too.
  findElement("#changes h2").before(findElement("#flame"));
}

/** @param {PageData} data */
function showPage(data) {
  showSentences(data);
  if (data.changes) showComparison(data.changes);
  if (data.parts.length > 1) showParts(data);
  showSites(data.sites);
  showHolders(data.holders);
  showChurn(data.churn);
  showTimeline(data.timeline);
  showFlame(data.flame);
}

showPage(JSON.parse(findElement("#data").textContent || ""));
