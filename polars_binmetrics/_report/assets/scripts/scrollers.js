// Tables that are wider than the window, and those that are folded away.

/** Many systems hide scroll bars, so a table that is cut off says so in words. */
function hintAtHiddenColumns() {
  for (const box of document.querySelectorAll(".scroller")) {
    const hint = element("p", { class: "note sideways on-screen", hidden: "" }, "Scroll sideways for more columns \u2192");
    box.before(hint);
    const observer = new ResizeObserver(() => {
      // Changing the layout within the callback would be reported as a loop.
      requestAnimationFrame(() => (hint.hidden = box.scrollWidth <= box.clientWidth));
    });
    for (const sized of [box, box.firstElementChild]) observer.observe(sized);
  }
}

function unfoldForPrint() {
  let folded = [];
  addEventListener("beforeprint", () => {
    folded = [...document.querySelectorAll("details:not([open])")];
    for (const details of folded) details.open = true;
  });
  addEventListener("afterprint", () => folded.forEach((details) => (details.open = false)));
}
