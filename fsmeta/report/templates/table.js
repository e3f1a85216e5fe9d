// Sorts and filters each table that has a search field. It reads and moves cells, and never writes HTML.
for (const search of document.querySelectorAll("input[type=search]")) {
  const table = search.closest("figure").querySelector("table");
  const status = search.nextElementSibling;
  const rows = [...table.tBodies[0].rows];
  const texts = new Map(rows.map((row) => [row, [...row.cells].map((cell) => cell.textContent).join("\n").toLowerCase()]));
  const collator = new Intl.Collator(undefined, { numeric: true });
  const filterRows = () => {
    const query = search.value.trim().toLowerCase();
    for (const row of rows) row.hidden = !texts.get(row).includes(query);
    status.textContent = `${rows.filter((row) => !row.hidden).length} of ${rows.length} rows`;
  };
  search.hidden = false;
  search.addEventListener("input", filterRows);
  filterRows();
  for (const header of table.tHead.rows[0].cells) {
    const button = document.createElement("button");
    button.append(...header.childNodes);
    header.append(button);
    button.addEventListener("click", () => {
      const isNumeric = !header.classList.contains("text");
      const isAscending = header.ariaSort ? header.ariaSort === "descending" : !isNumeric;
      for (const other of header.parentElement.cells) other.ariaSort = null;
      header.ariaSort = isAscending ? "ascending" : "descending";
      const getKey = (row) => row.cells[header.cellIndex].textContent;
      const getNumber = (row) => parseFloat(getKey(row).replaceAll(",", ""));
      const compareRows = (first, second) =>
        (isNumeric && isNaN(getNumber(first)) - isNaN(getNumber(second))) ||
        (isAscending ? 1 : -1) *
          (isNumeric ? getNumber(first) - getNumber(second) || 0 : collator.compare(getKey(first), getKey(second)));
      const body = document.createElement("tbody");
      for (const row of rows.toSorted(compareRows)) body.append(row);
      table.tBodies[0].replaceWith(body);
    });
  }
}
