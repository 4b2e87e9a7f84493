// The table of tracked rates, and the history of the chosen one.

const MOST_ACTIONS = 6;
const rates = await unpack(data.table);
const labelsOf = (rate) => data.keys.map((_, i) => rate[`key${i}`]);

function change({ alarms, moved }) {
  if (alarms) return span("alarm", `▼ ${counted(alarms, "alarm")}`);
  if (moved == null) return "";
  const least = points(Math.abs(moved), Math.floor);
  const amount = least ? ` ${least}+ points` : "";
  return span("certified", moved > 0 ? `↗ rose${amount}` : `↘ fell${amount}`);
}

/** A stream's labels. A bare number says nothing without its column's name. */
function nameOf(rate) {
  return labelsOf(rate).flatMap((text, i) => [
    i ? " · " : "",
    ...(/^-?[\d.]+$/.test(text) ? [named(data.keys[i]), " "] : []),
    named(text),
  ]);
}

/** Draw a rate, and beside it the other actions of its stream. */
async function showHistory(rate) {
  const others = rates.filter((other) => other.stream === rate.stream && other !== rate);
  const figures = [];
  for (const each of [rate, ...others].slice(0, MOST_ACTIONS)) {
    const now = span("now", "Latest: ", estimated(each.estimate));
    if (data.bandName) now.append(", band ", certified(each));
    const caption = [element("b", {}, ...nameOf(each)), " ", now];
    figures.push({ caption, rows: await rowsOf(data.histories, each.index) });
  }
  const absent = "This page has no history for this rate.";
  await drawHistories(byId("history"), data.chart, figures, absent);
}

const labelColumns = data.keys.map((key, i) => labelColumn(key, (rate) => rate[`key${i}`]));
const bandColumn = {
  title: data.bandName,
  value: (rate) => rate.lower,
  cell: (rate) => [gauge(rate), certified(rate)],
};
const table = new Table(byId("streams"), {
  noun: "rate",
  columns: [
    ...(data.keys.length ? labelColumns : [labelColumn("Stream", () => "All events")]),
    estimateColumn("Estimate"),
    ...(data.bandName ? [bandColumn] : []),
    countColumn("Visits", (rate) => rate.visits),
    {
      title: "Change",
      value: ({ alarms, moved }) => (alarms ? 1 + alarms : Math.abs(moved ?? 0)),
      cell: change,
    },
  ],
  text: (rate) => labelsOf(rate).join(" "),
  choose: async (rate) => {
    visit(byId("history"));
    await showHistory(rate);
  },
});
table.show(rates, rates[0]);
await showHistory(rates[0]);
