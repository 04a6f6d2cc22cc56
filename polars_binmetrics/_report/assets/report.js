"use strict";

function sortBy(heading) {
  const ascending = heading.getAttribute("aria-sort") !== "ascending";
  for (const other of heading.parentElement.cells) other.removeAttribute("aria-sort");
  heading.setAttribute("aria-sort", ascending ? "ascending" : "descending");

  const body = heading.closest("table").tBodies[0];
  const direction = ascending ? 1 : -1;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const compare = (a, b) => {
    if (!("value" in a.dataset)) return direction * collator.compare(a.textContent, b.textContent);
    const [x, y] = [a, b].map((cell) => parseFloat(cell.dataset.value.replace("inf", "Infinity")));
    // Undefined values go last in either direction.
    if (isNaN(x) || isNaN(y)) return isNaN(x) - isNaN(y);
    return direction * ((x > y) - (x < y));
  };
  const cell = (row) => row.cells[heading.cellIndex];
  body.append(...[...body.rows].sort((a, b) => compare(cell(a), cell(b))));
}

async function draw(figure) {
  const spec = JSON.parse(figure.querySelector("script").textContent);
  // Drawn once at this width; the stylesheet scales it down for a narrower window or for paper.
  const width = Math.max(figure.clientWidth, 320);
  spec.width = width;
  spec.autosize = { type: "fit-x", contains: "padding" };
  spec.config = { axisY: { labelLimit: width * 0.4 }, title: { frame: "bounds", limit: width } };
  for (const layer of spec.layer) delete layer.encoding.y?.axis?.labelLimit;
  const canvas = figure.appendChild(document.createElement("div"));
  await vegaEmbed(canvas, spec, { actions: false, renderer: "svg" });
}

for (const heading of document.querySelectorAll("thead th")) {
  heading.addEventListener("click", () => sortBy(heading));
}
Promise.all([...document.querySelectorAll(".chart")].map(draw)).then(() => {
  document.body.dataset.charts = "drawn";
});
