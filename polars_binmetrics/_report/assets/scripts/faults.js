// The cards of the diagnosis.

function faultChart({ chart: { kind, lines }, start }, page) {
  if (kind === "time") {
    const tracked = lines.map((line) => ({ ...line, track: page.timeline.tracks[line.source] }));
    return timeChart(tracked, [start], page, SQUARE);
  }
  const { models, regions } = page.curves;
  const sampled = lines.map((line) => ({ ...line, sample: sampleOf(models[line.model], regions[line.source]) }));
  return kind === "roc" ? tradeOffChart(ROC, sampled) : calibrationChart(sampled, page);
}

/** The Clipboard API is refused in a notebook's frame, where this older way still works. */
function offerCopy(holder, text) {
  const button = holder.querySelector("button");
  // Selected text would lose characters such as a no-break space.
  const fill = (event) => {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
  };
  button.addEventListener("click", () => {
    getSelection().selectAllChildren(holder.querySelector("code"));
    document.addEventListener("copy", fill);
    button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
    document.removeEventListener("copy", fill);
  });
  button.addEventListener("blur", () => (button.textContent = "Copy"));
}

function showFaults(page) {
  return page.faults.map((fault, index) => {
    const card = byId(`fault-${index + 1}`);
    if (fault.where !== null) offerCopy(card.querySelector(".where"), fault.where);
    return fault.chart && drawChart(card.querySelector(".chart"), faultChart(fault, page));
  });
}
