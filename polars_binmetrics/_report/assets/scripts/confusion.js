// A multiclass model's confusion matrix, on the rows that the explorer shows.

function showConfusion(page, model, slice, fault) {
  const { classes, confusion, faults, scores } = page;
  const score = Math.floor(model / classes.length);
  const group = fault ? confusion.slices.length + faults.indexOf(fault) : confusion.slices.indexOf(slice);
  const [table, about] = [byId("confusion"), byId("about-confusion")];
  if (group < 0) {
    table.replaceChildren();
    about.textContent = "To keep this file small, this slice has no confusion matrix.";
    return;
  }
  const sum = (values) => values.reduce((a, b) => a + b, 0);
  const matrix = classes.map((_, row) => {
    const first = (group * classes.length + row) * classes.length;
    return confusion.cells[score].slice(first, first + classes.length);
  });
  const rows = matrix.map((cells, row) => {
    const total = sum(cells);
    const cell = (value, column) => {
      const made = element("td", { class: column === row ? "right" : "wrong" }, count(value));
      if (total) made.append(" ", element("small", {}, `${(100 * value / total).toFixed(1)}%`));
      made.style.setProperty("--share", `${total && (45 * value) / total}%`);
      return made;
    };
    return [rowHeading(userText(classes[row])), ...cells.map(cell), element("td", {}, count(total))];
  });
  const headings = classes.map((name) => columnHeading(userText(name)));
  fillTable(table, [columnHeading("True class", "name"), ...headings, columnHeading("All")], rows);
  const accuracy = sum(matrix.map((cells, row) => cells[row])) / sum(matrix.flat());
  about.replaceChildren(
    "Each row is a true class, and each column the class that ", userText(scores[score]),
    ` found most probable. Its accuracy here is ${number(accuracy)}.`,
  );
}
