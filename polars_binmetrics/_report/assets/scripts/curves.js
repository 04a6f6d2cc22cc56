// ROC, precision-recall and calibration charts. A line is a `sample` with a model, role and label.

const RATE_NAMES = { recall: "Recall", fpr: "False-positive rate", precision: "Precision" };
const ROC = { caption: "ROC curve", x: "fpr", y: "recall" };
const PRECISION_RECALL = { caption: "Precision-recall curve", x: "recall", y: "precision" };
const FEW_POINTS = 15;
const WIDE_GAP = 0.04;
const SQUARE = 0.88;

function ratePoints({ x, y }, label, matrices) {
  return matrices
    .filter((matrix) => isKnown(matrix[x]) && isKnown(matrix[y]))
    .map((matrix) => ({
      x: matrix[x],
      y: matrix[y],
      tip: [
        label,
        matrix.threshold ? `Threshold: ${matrix.threshold}` : "Everybody is selected",
        ...[y, x].map((rate) => `${RATE_NAMES[rate]}: ${number(matrix[rate])}`),
      ].join("\n"),
    }));
}

/** Across a wide gap, a straight line overstates precision: step, as average precision does. */
function stepped(points) {
  return points.flatMap((point, at) => {
    const before = at ? points[at - 1].x : 0;
    return point.x - before > WIDE_GAP ? [{ x: before, y: point.y }, point] : [point];
  });
}

/** A layer named "tried" is left empty for the explorer to fill. */
function tradeOffChart(kind, plainLines) {
  const lines = distinguished(plainLines);
  const pointsOf = lines.map(({ label, sample: { matrices, everybody } }) => {
    const all = ratePoints(kind, label, [everybody, ...matrices].reverse());
    return all.filter((point, at) => !at || point.x !== all[at - 1].x || point.y !== all[at - 1].y);
  });
  const inUse = lines.map(({ label, sample }, index) =>
    sample.inUse && pointsOf[index].length ? ratePoints(kind, `${label}, as in use`, [sample.inUse]) : [],
  );
  const legend = lines.map((line, index) => (pointsOf[index].length ? line : { ...line, label: `${line.label}: too few classes to draw` }));
  if (inUse.flat().length) legend.push({ role: "in-use", label: "threshold in use" });
  const joined = (points) => (kind === ROC && points.length ? [{ x: 0, y: 0 }, ...points] : stepped(points));
  const diamond = { type: "point", shape: "diamond", filled: true, size: grown(110), opacity: 1, stroke: "var(--paper)", strokeWidth: 1 };
  const tried = { data: { name: "tried" }, mark: { type: "point", size: 150, stroke: INK, strokeWidth: 2, opacity: 1 } };
  return {
    caption: kind.caption,
    legend,
    x: axisOver(RATE_NAMES[kind.x], [0, 1]),
    y: axisOver(RATE_NAMES[kind.y], [0, 1]),
    layers: [
      ...(kind === ROC ? [diagonal(1)] : []),
      lineLayer(lines, pointsOf.map(joined)),
      pointLayer(lines, pointsOf.map((points) => (points.length <= FEW_POINTS ? points : [])), 24),
      layerOfLines(lines, inUse, diamond),
      tried,
      hoverLayer([...pointsOf, ...inUse].flat()),
    ],
    aspect: SQUARE,
  };
}

function binPoints({ label, sample }, { binUnit, level }) {
  return sample.bins.map((bin) => ({
    x: bin.mean,
    y: bin.rate,
    low: bin.low,
    high: bin.high,
    isThin: bin.isThin,
    tip: [
      label,
      `Scores from ${bin.from} to ${bin.to}`,
      `Mean score: ${number(bin.mean)}`,
      `Share of positives: ${withInterval(bin.rate, bin.low, bin.high, level)}`,
      binUnit === "weight" ? `Weight: ${count(bin.weight_sum)}` : counted(bin.weight_sum, binUnit),
    ].join("\n"),
  }));
}

/** To the next number of one digit, and to 1 from a half on. */
function roundedUp(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return value > 0 && value < 0.5 ? (Math.floor(value / unit) + 1) * unit : 1;
}

function calibrationChart(allLines, page) {
  const lines = distinguished(allLines.filter((line) => line.sample.bins));
  const everyBin = lines.map((line) => binPoints(line, page));
  const solid = (points) => points.filter((point) => !point.isThin);
  // A nearly empty bin must not squeeze the others into a corner.
  const spanned = everyBin.flatMap((points) => (solid(points).length ? solid(points) : points));
  const end = roundedUp(Math.max(0, ...spanned.flatMap((point) => [point.x, point.y])));
  const pointsOf = everyBin.map((points) => points.filter((point) => Math.max(point.x, point.y) <= end));
  const bounded = pointsOf.map((points, index) => solid(points).filter((point) => lines[index].role !== "other" && point.low !== null));
  const layers = [
    layerOfLines(lines, bounded, { type: "rule", opacity: 0.55, clip: true }, FROM_LOW_TO_HIGH),
    lineLayer(lines, pointsOf.map(solid)),
    pointLayer(lines, pointsOf, 26),
  ];
  return {
    caption: "Calibration",
    legend: lines,
    x: axisOver("Mean score", [0, end]),
    y: axisOver("Share of positives", [0, end]),
    layers: [diagonal(end), ...layers, hoverLayer(pointsOf.flat())],
    aspect: SQUARE,
  };
}
