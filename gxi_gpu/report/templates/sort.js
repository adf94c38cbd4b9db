const collator = new Intl.Collator("en", { numeric: true });

for (const table of document.querySelectorAll("table.sortable")) {
  // Sorting always starts from the ranking, so that ties stay best first.
  const ranked = [...table.tBodies[0].rows];
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    const number = (text) => Number(text.replace(/[,%]/g, "").replace("inf", "Infinity"));
    const compare = heading.classList.contains("n") ? (a, b) => number(a) - number(b) : collator.compare;
    const keyed = ranked.map((row) => [row.cells[column].textContent, row]);
    // Empty cells go last in both directions.
    keyed.sort(([a], [b]) => (a && b ? sign * compare(a, b) : !a - !b));
    table.tBodies[0].append(...keyed.map(([, row]) => row));
    headings.forEach((other) => other.removeAttribute("aria-sort"));
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  }));
}
