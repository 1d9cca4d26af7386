// Names from a process reach the page only through these, and so stay text.

/* exported findElement, add, unitOf, formatBytes, formatShare */

/** @param {string} selector */
function findElement(selector) {
  return /** @type {HTMLElement} */ (document.querySelector(selector));
}

/**
 * @param {Element} parent
 * @param {string} tag
 */
function add(parent, tag, text = "", className = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  element.className = className;
  return element;
}

/** @param {number} bytes */
function unitOf(bytes) {
  const names = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(Math.abs(bytes), 1)) / 10), names.length - 1);
  return { name: names[power], size: 1024 ** power };
}

/** @param {number} bytes */
function formatBytes(bytes) {
  const unit = unitOf(bytes);
  return `${(bytes / unit.size).toFixed(unit.size === 1 ? 0 : 1)} ${unit.name}`;
}

/** @param {number} share */
function formatShare(share) {
  return `${share >= 0.001 ? (100 * share).toFixed(1) : (100 * share).toPrecision(1)}%`;
}
