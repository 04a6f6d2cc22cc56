// Unpacking the page's data, and wiring its parts together.

async function unpacked() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function faultChart({ kind, lines, changes }, page) {
  if (kind === "time") {
    const tracked = lines.map((line) => ({ ...line, track: page.timeline.tracks[line.source] }));
    return timeChart(tracked, changes, page, SQUARE);
  }
  const { models, regions } = page.curves;
  const sampled = lines.map((line) => ({ ...line, sample: sampleOf(models[line.model], regions[line.source]) }));
  return kind === "roc" ? tradeOffChart(ROC, sampled) : calibrationChart(sampled, page);
}

function linkGapsToTable(table) {
  for (const button of document.querySelectorAll("[data-check] button")) {
    button.addEventListener("click", () => {
      table.filter({ verdict: "worse", check: button.closest("[data-check]").dataset.check });
      byId("slices").scrollIntoView();
      byId("filters").elements.verdict.focus();
    });
  }
}

function linkSections() {
  // In a notebook's frame, following a link would load the notebook's own address.
  for (const link of document.querySelectorAll("nav a")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const heading = document.querySelector(`${link.getAttribute("href")} h2`);
      heading.tabIndex = -1;
      heading.scrollIntoView();
      heading.focus();
    });
  }
}

function keepFormsLocal() {
  // Enter in a field would submit its form, which reloads the page.
  for (const field of document.querySelectorAll("input, select")) {
    field.addEventListener("keypress", (event) => event.key === "Enter" && event.preventDefault());
  }
}

async function start() {
  keepFormsLocal();
  linkSections();
  startTooltips();
  const page = await unpacked();
  const explorer = new Explorer(page);
  linkGapsToTable(new SliceTable(page, (slice, model) => explorer.pick(slice, model)));
  await Promise.all([
    ...page.faults.map((fault, index) => fault && drawChart(byId(`fault-${index}`), faultChart(fault, page))),
    ...(page.timeline ? drawTimelines(page) : []),
    explorer.show(0, page.leader),
  ]);
  document.body.dataset.charts = "drawn";
}

start();
