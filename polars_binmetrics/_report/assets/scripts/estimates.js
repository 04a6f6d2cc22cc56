// Each model's estimates against the reference, with their bands and the realised values.

function realisedText(track, period, { isPending }) {
  return isPending[period] ? "pending" : number(track.realized[period]);
}

function estimateChart(track, { estimates, models, level, unit }) {
  const { axis, isPending, isReference } = estimates;
  const line = { model: track.model, role: "fault", label: "estimate" };
  const points = axis.at.map((x, period) => {
    const [y, low, high] = [track.value[period], track.ci_low[period], track.ci_high[period]];
    const tip = [
      models[track.model],
      `Period from ${axis.names[period]}`,
      `Estimated ${track.metric}: ${withInterval(y, low, high, level)}`,
      `Realised: ${realisedText(track, period, estimates)}`,
      `${counted(track.n[period], unit)}; verdict: ${track.verdict[period]}`,
    ].join("\n");
    return { x, y, low, high, tip, isThin: track.too_small[period], realised: track.realized[period] };
  });
  const estimated = points.filter((point) => isDrawable(point.y));
  const realised = points.filter((point) => isDrawable(point.realised)).map((point) => ({ ...point, y: point.realised }));
  const [styled] = distinguished([line]);
  const reference = track.reference_value.find(isDrawable);
  const ring = { type: "point", size: 45, stroke: INK, strokeWidth: 1.5, opacity: 1 };
  const shades = { "in-reference": isReference, pending: isPending };
  return {
    caption: `${track.metric} of ${models[track.model]}`,
    legend: [
      styled,
      ...(realised.length ? [{ role: "realised", label: "realised" }] : []),
      { role: "level", label: "value in the reference" },
      ...shadeKeys(shades),
    ],
    x: periodScale(axis),
    y: { type: "quantitative", title: track.metric, scale: { zero: false } },
    layers: [
      ...shadeLayers(axis, shades),
      guideLine(reference === undefined ? [] : [axis.at[0], axis.at.at(-1)].map((x) => ({ x, y: reference }))),
      ...bandedLayers([styled], [estimated], axis),
      layer(realised, ring),
      hoverLayer([...estimated, ...realised]),
    ],
    aspect: 0.65,
  };
}

function fillEstimates(tracks, { estimates, models, unit }) {
  const { axis, isPending } = estimates;
  const cell = (...content) => element("td", {}, ...content);
  const rows = isPending.flatMap((pending, period) =>
    tracks.map((track) => [
      rowHeading(axis ? axis.names[period] : userText(track.metric)),
      element("td", { class: "name" }, userText(models[track.model])),
      estimateCell(track.value[period], track.ci_low[period], track.ci_high[period]),
      cell(number(track.reference_value[period])),
      cell(flag(track.verdict[period])),
      cell(pending ? flag("pending") : number(track.realized[period])),
      cell(number(track.unfamiliar[period])),
      cell(count(track.n[period])),
    ]),
  );
  const estimate = axis ? `Estimated ${tracks[0].metric}` : "Estimate";
  const names = [estimate, "In the reference", "Verdict on the estimate", "Realised", "Share unfamiliar", `${capitalised(unit)}s`];
  const leading = [axis ? "Period from" : "Metric", "Model"].map((name) => columnHeading(name, "name"));
  fillTable(byId("estimate-table"), [...leading, ...names.map((name) => columnHeading(name))], rows);
}

function showEstimates(page, address) {
  const { axis, tracks } = page.estimates;
  if (!axis) return fillEstimates(tracks, page);
  const [control, charts] = [byId("estimated-metric"), new Charts(byId("estimated"))];
  control.addEventListener("change", () => address.set({ section: "estimates", metric: control.value }));
  return address.watch(["metric"], ({ metric }) => {
    const key = setControl(control, metric);
    const chosen = tracks.filter((track) => track.key === key);
    fillEstimates(chosen, page);
    return charts.show(chosen.map((track) => estimateChart(track, page)));
  });
}
