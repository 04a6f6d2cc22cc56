// From the counted bands of scores to confusion matrices and calibration bins.

const CALIBRATION_BINS = 10;

/** For each k: the sum of the first k values, and of the others. Neither is a difference. */
function splitSums(values) {
  const below = [0];
  const above = [0];
  values.forEach((value, index) => {
    below.push(below[index] + value);
    above.push(above[index] + values[values.length - 1 - index]);
  });
  return [below, above.reverse()];
}

function withRates({ tp, fp, fn, tn }) {
  const rates = { recall: tp / (tp + fn), fpr: fp / (fp + tn), precision: tp / (tp + fp) };
  return { tp, fp, fn, tn, ...rates, selected: (tp + fp) / (tp + fp + fn + tn) };
}

/** Some rows of one model: a group of a sheet. `cuts` are positions among the model's cuts. */
function sampleOf(grid, sheet, group = 0, cuts = grid.cuts.map((_, index) => index)) {
  const bands = cuts.length + 1;
  const own = (values) => splitSums(values.slice(group * bands, (group + 1) * bands));
  const [[fn, tp], [tn, fp]] = [own(sheet.positives), own(sheet.negatives)];
  const at = (band) => withRates({ tp: tp[band], fp: fp[band], fn: fn[band], tn: tn[band] });
  return {
    everybody: at(0),
    matrices: cuts.map((cut, index) => ({ cut, threshold: grid.cuts[cut], ...at(index + 1) })),
    bins: sheet.bins && filledBins(grid.edges, sheet.bins, group),
  };
}

function filledBins(innerEdges, columns, group) {
  const edges = [0, ...innerEdges, 1];
  return Array.from({ length: CALIBRATION_BINS }, (_, bin) => {
    const fields = Object.entries(columns).map(([name, values]) => [name, values[group * CALIBRATION_BINS + bin]]);
    return { ...Object.fromEntries(fields), from: edges[bin], to: edges[bin + 1] };
  }).filter((bin) => bin.weight_sum > 0);
}

/** A model overall, or on a slice that has curves, with the matrix at the threshold in use. */
function sliceSample(curves, model, slice) {
  const grid = curves.models[model];
  const group = curves.slices.indexOf(slice);
  const sample = slice ? sampleOf(grid, grid.slices, group, grid.sliceCuts) : sampleOf(grid, grid.overall);
  return withInUse(sample, grid, grid.inUse, group + 1);
}

/** A model on a fault's rows, or on those that they are compared with. */
function regionSample(curves, model, source) {
  const [grid, sheet] = [curves.models[model], curves.regions[source]];
  return withInUse(sampleOf(grid, sheet), grid, sheet.inUse, 0);
}

function withInUse(sample, grid, counts, position) {
  if (!counts) return sample;
  const cells = Object.entries(counts).map(([name, values]) => [name, values[position]]);
  const threshold = grid.ownCut === null ? "set by each row" : grid.cuts[grid.ownCut];
  return { ...sample, inUse: { threshold, ...withRates(Object.fromEntries(cells)) } };
}
