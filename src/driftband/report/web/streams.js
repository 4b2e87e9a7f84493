// The table of tracked rates, and the history of the chosen one.

const MOST_ACTIONS = 6;
const rates = await unpack(data.table);
const has = (rate, mark) => Boolean(rate.marks & (1 << data.marks.indexOf(mark)));
const small = (...children) => element("small", {}, ...children);

function change({ moved, changes }) {
  const least = points(Math.abs(moved), Math.floor);
  const text = `${moved > 0 ? "↗ rose" : "↘ fell"}${least ? ` ${least}+ points` : ""}`;
  return span("certified", changes > 1 ? `${text} (latest of ${whole(changes)})` : text);
}

const shifted = ({ shift }) =>
  span("estimated", `≈ ${shift > 0 ? "up" : "down"} ${points(Math.abs(shift))} points`);

/** What the findings say of a rate. Other marks are shown by their names. */
const SIGNS = {
  "In alert": (rate) => span("alert", `● alert${rate.alertSince ? ` since ${rate.alertSince}` : ""}`),
  "Probably past the limit": () => span("estimated", "≈ probably past the limit"),
  Alarm: (rate) => span("alarm", `▼ ${counted(rate.alarms, "alarm")}`),
  "Error rates do not fit": () => span("alarm", "▼ error rates do not fit"),
  "Estimate outside the band": () => span("alarm", "▼ estimate outside the band"),
  "Gone quiet": (rate) => span("alarm", `quiet since ${rate.lastSeen}`),
  Changed: change,
  "Estimate moved": shifted,
};
const signsOf = (rate) =>
  data.marks
    .filter((mark) => has(rate, mark))
    .map((mark) => SIGNS[mark]?.(rate) ?? span("", small(mark.toLowerCase())));

/** By the gravest mark, then by how much. */
function gravity(rate) {
  const first = data.marks.findIndex((mark) => has(rate, mark));
  const size = rate.alarms ? 1 - 1 / (1 + rate.alarms) : Math.abs(rate.moved ?? rate.shift ?? 0);
  return first < 0 ? 0 : data.marks.length - first + size;
}

const labelOf = (rate, i) => named(rate[`key${i}`], rate[`whole${i}`] ?? rate[`key${i}`]);

/** A stream's labels. A bare number says nothing without its column's name. */
function nameOf(rate) {
  return data.keys.flatMap((key, i) => [
    i ? " · " : "",
    ...(isBareNumber(rate[`key${i}`]) ? [named(key), " "] : []),
    labelOf(rate, i),
  ]);
}

const searched = (rate) =>
  data.keys.map((key, i) => `${spelled(key, rate[`key${i}`])} ${rate[`whole${i}`] ?? ""}`).join(" ");

function captionOf(rate) {
  const isQuiet = has(rate, "Gone quiet");
  const when = rate.lastSeen ? ` (${rate.lastSeen})` : "";
  const now = span("now whole", `${isQuiet ? "Last seen" : "Latest"}${when}: `);
  now.append(estimated(rate.estimate));
  if (rate.low != null) now.append(", likely ", likely(rate));
  now.append(".");
  if (data.band === "recent") {
    now.append(` Certified, for the average over ${rate.window}: `, certified(rate), ".");
  } else if (data.bandName) {
    now.append(` Certified, for the rate ${isQuiet ? "by now" : "itself"}: `, certified(rate), ".");
  }
  if (rate.sensitivity != null && rate.specificity != null) {
    now.append(" The judge misses ", estimated(1 - rate.sensitivity), " of true cases");
    now.append(", and wrongly flags ", estimated(1 - rate.specificity), " of the rest.");
  }
  return [element("b", {}, ...nameOf(rate)), " ", now];
}

/** Draw a rate, and beside it the other actions of its stream. */
async function showHistory(rate) {
  table.mark(rate);
  const others = rates.filter((other) => other.stream === rate.stream && other !== rate);
  const figures = [];
  for (const each of [rate, ...others].slice(0, MOST_ACTIONS)) {
    figures.push({ caption: captionOf(each), rows: await rowsOf(data.histories, each.index) });
  }
  const section = byId("history");
  await drawHistories(section, data.chart, figures, "This page has no history for this rate.");
  for (const [i, figure] of section.querySelectorAll("figure").entries()) {
    const { rows } = figures[i];
    if (!rows.some((row) => row.sensitivity != null)) continue;
    const ariaLabel = "The judge's error rates, over time";
    const place = figure.appendChild(element("div", { className: "chart", role: "img", ariaLabel }));
    await fit(place, { ...data.judgeChart, datasets: { points: rows }, height: 90 });
  }
}

async function choose(rate) {
  visit(byId("history"), `rate=${rate.position}`);
  await showHistory(rate);
}

// Gauges share one scale, which is shorter where all the rates are small.
const highest = rates.reduce((most, rate) => Math.max(most, rate.estimate ?? 1), 0);
const gaugeTop = highest > 0 && highest < 0.2 ? 2.5 * highest : 1;
const isRecent = data.band === "recent";
const bandColumn = {
  title: isRecent ? "Certified recent average" : data.bandName,
  value: (rate) => rate.lower,
  cell: (rate) => [
    gauge(rate, gaugeTop),
    span("narrow", small(isRecent ? "certified recent average " : "certified ")),
    certified(rate),
  ],
};
const labelColumns = data.keys.map((key, i) => ({
  ...labelColumn(key, (rate) => rate[`key${i}`]),
  cell: (rate) => {
    const made = labelOf(rate, i);
    // A phone shows no heading above a cell.
    if (isBareNumber(made.title)) made.dataset.key = key;
    return made;
  },
}));
const table = new Table(byId("streams"), {
  noun: "rate",
  columns: [
    ...(data.keys.length ? labelColumns : [labelColumn("Rate among", () => `All ${data.events}`)]),
    {
      ...estimateColumn("Estimate (likely range)"),
      cell: (rate) => [estimated(rate.estimate), rate.low == null ? "" : small(" (", likely(rate), ")")],
    },
    ...(data.bandName ? [bandColumn] : []),
    countColumn(data.events[0].toUpperCase() + data.events.slice(1), (rate) => rate.visits),
    { title: "Findings", kind: "marks", value: gravity, cell: signsOf },
  ],
  text: searched,
  choose,
});
const marked = data.marks.filter((mark) => rates.some((rate) => has(rate, mark)));
table.offer({
  All: () => true,
  "Named in the findings": (rate) => rate.isNamed,
  ...Object.fromEntries(marked.map((mark) => [mark, (rate) => has(rate, mark)])),
});
table.show(rates, rates[0]);

const rateAt = (fields) => rates.find((rate) => String(rate.position) === fields.get("rate"));
for (const link of document.querySelectorAll("#findings a")) {
  link.onclick = (event) => {
    event.preventDefault();
    const rate = rateAt(new URLSearchParams(link.hash.slice(1)));
    if (rate) choose(rate);
  };
}
await followAddresses(async (fields) => {
  const rate = rateAt(fields);
  await showHistory(rate ?? rates[0]);
  return rate && byId("history");
});
