// Unpacking the page's data, and wiring its parts together.

async function unpacked() {
  const bytes = Uint8Array.from(atob(byId("data").textContent), (character) => character.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

function followLinks(address) {
  // Left to itself a link would drop the rest of the state and, in a notebook's frame, load the notebook.
  document.addEventListener("click", (event) => {
    const followed = event.target.closest("a[href^='#']");
    if (!followed || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    address.follow(followed.getAttribute("href"));
  });
}

function keepFormsLocal() {
  // Enter in a field would submit its form, which reloads the page.
  for (const field of document.querySelectorAll("input, select")) {
    field.addEventListener("keypress", (event) => event.key === "Enter" && event.preventDefault());
  }
}

async function start() {
  const address = new Address();
  keepFormsLocal();
  followLinks(address);
  startTooltips();
  unfoldForPrint();
  hintAtHiddenColumns();
  const page = await unpacked();
  new SliceTable(page, address);
  await Promise.all([
    ...showFaults(page),
    page.timeline && showTimelines(page),
    page.estimates && showEstimates(page, address),
    new Explorer(page, address).drawn,
  ]);
  // The charts have moved the sections since the browser looked for this one.
  goToSection(address.state.section);
  document.body.dataset.charts = "drawn";
}

start();
