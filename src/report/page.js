// Sorts, searches and unfolds the table of tools. It reads text, and never writes markup.
"use strict";

const PAGE = 50;
const TEXT_COLUMNS = 2;
const table = /** @type {HTMLTableElement} */ (document.getElementById("table"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("search"));
const server = /** @type {HTMLSelectElement} */ (document.getElementById("server"));
const more = /** @type {HTMLElement} */ (document.getElementById("more"));
const shown = /** @type {HTMLElement} */ (document.getElementById("shown"));
const headings = Array.from(table.rows[0].cells);
const tools = Array.from(table.tBodies, (body) => ({
  body,
  keys: Array.from(body.rows[0].cells, (cell) => cell.dataset.key ?? ""),
  text: Array.from(body.querySelectorAll("th, .tag, dd"), (part) => part.textContent)
    .join(" ")
    .toLowerCase(),
}));
let limit = PAGE;

/** @returns {HTMLTableSectionElement[]} the rows that are now visible */
function refresh() {
  const words = search.value.toLowerCase().split(/\s+/);
  const matching = tools.filter(
    ({ body, text }) =>
      (!server.value || body.dataset.server === server.value) && words.every((word) => text.includes(word)),
  );
  const visible = matching.slice(0, limit).map(({ body }) => body);
  for (const { body } of tools) body.remove();
  for (const body of visible) body.hidden = false;
  table.append(...visible);
  more.hidden = visible.length === matching.length;
  shown.textContent = matching.length ? `${visible.length} of ${matching.length}` : "No tool matches";
  return visible;
}

/** @param {number} column */
function sortBy(column) {
  const before = headings[column].getAttribute("aria-sort");
  // Names read best from A; verdicts and numbers from the top.
  const descending = before ? before === "ascending" : column > 0;
  for (const heading of headings) heading.removeAttribute("aria-sort");
  headings[column].setAttribute("aria-sort", descending ? "descending" : "ascending");
  const collator = new Intl.Collator(undefined, { numeric: column >= TEXT_COLUMNS });
  tools.sort((a, b) => collator.compare(a.keys[column], b.keys[column]) * (descending ? -1 : 1));
  refresh();
}

table.addEventListener("click", ({ target }) => {
  const button = target instanceof Element ? target.closest("button") : null;
  const texts = button?.closest("tbody")?.rows[1];
  if (button && texts) {
    texts.hidden = !texts.hidden;
    button.setAttribute("aria-expanded", String(!texts.hidden));
  } else if (button) {
    sortBy(headings.findIndex((heading) => heading.contains(button)));
  }
});
for (const control of [search, server]) {
  control.addEventListener("input", () => {
    limit = PAGE;
    refresh();
  });
}
more.addEventListener("click", () => {
  const first = limit;
  limit *= 4;
  refresh()[first].querySelector("button")?.focus();
});
sortBy(headings.length - 2);
