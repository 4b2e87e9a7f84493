// What every page needs: its data, elements, numbers in words, and charts.
// Labels reach the page only as text nodes and attribute values, never as markup.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const collator = new Intl.Collator(undefined, { numeric: true });

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

const span = (className, ...children) => element("span", { className }, ...children);

/** A user's label, which keeps its own direction of writing. */
const named = (text) => element("bdi", { title: text }, text);

/** The rows of a table that `page.pack` packed. */
async function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const columns = Object.entries(await new Response(stream).json());
  return (columns[0]?.[1] ?? []).map((_, index) => {
    const row = { index };
    for (const [name, values] of columns) row[name] = values[index];
    return row;
  });
}

/** One owner's rows on a `page.Shelf`; none if they did not fit. */
async function rowsOf(shelf, owner) {
  const at = shelf.ends.findIndex((end) => owner < end);
  if (at < 0) return [];
  if (shelf.open?.at !== at) shelf.open = { at, rows: unpack(shelf.chunks[at]) };
  return (await shelf.open.rows).filter((row) => row.owner === owner);
}

const whole = (number) => number.toLocaleString("en");
const counted = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;

/** In percentage points, with decimals only near 0 and 1. */
function points(share, rounding = Math.round) {
  const edge = Math.min(share, 1 - share);
  const isSmall = edge > 0 && edge < 0.01;
  const scale = 10 ** (isSmall ? Math.min(1 - Math.floor(Math.log10(100 * edge)), 4) : 0);
  return rounding(Number((100 * share * scale).toFixed(6))) / scale;
}

const estimated = (share) => (share == null ? "–" : span("estimated", `≈ ${points(share)}%`));

/** A certified band, rounded outward so that it stays true. */
function certified({ lower, upper }) {
  if (lower == null) return "–";
  // A wide band gains nothing from decimals.
  if (upper - lower > 0.05) [lower, upper] = [lower < 0.01 ? 0 : lower, upper > 0.99 ? 1 : upper];
  return span("certified", `${points(lower, Math.floor)}–${points(upper, Math.ceil)}%`);
}

/** A band and its estimate on a scale from 0 to 1. */
function gauge({ lower, upper, estimate }) {
  const made = element("span", { className: "gauge", ariaHidden: "true" });
  if (lower != null) {
    made.append(element("i", { style: `left:${100 * lower}%;right:${100 - 100 * upper}%` }));
  }
  if (estimate != null) made.append(element("b", { style: `left:${100 * estimate}%` }));
  return made;
}

async function embed(place, spec) {
  place.drawn?.finalize();
  // Level 1 logs errors alone: a layer with no data, such as that of the alarms, is no fault.
  place.drawn = await vegaEmbed(place, spec, { actions: false, renderer: "svg", logLevel: 1 });
}

/** Draw a chart as wide as its place, and again when that changes. */
async function fit(place, spec) {
  let width = 0;
  const draw = async () => {
    if (!place.clientWidth || place.clientWidth === width) return;
    width = place.clientWidth;
    await embed(place, { ...spec, width, autosize: { type: "fit-x", contains: "padding" } });
  };
  place.redraw = draw;
  await draw();
}

addEventListener("resize", () => {
  if (matchMedia("print").matches) return;
  for (const place of document.querySelectorAll(".chart")) place.redraw?.();
});

/** Fill a section's `.charts` with figures, each a `caption` and the `rows` of a history. */
async function drawHistories(section, chart, figures, absent) {
  const holder = section.querySelector(".charts");
  for (const old of holder.querySelectorAll(".chart")) old.drawn?.finalize();
  const places = figures.map(({ rows }) =>
    rows.length
      ? element("div", { className: "chart", role: "img", ariaLabel: "The history, over time" })
      : element("p", { className: "hint" }, absent),
  );
  holder.replaceChildren(
    ...figures.map(({ caption }, i) =>
      element("figure", {}, element("figcaption", {}, ...caption), places[i]),
    ),
  );
  for (const [i, { rows }] of figures.entries()) {
    if (!rows.length) continue;
    const spec = { ...structuredClone(chart), datasets: { points: rows } };
    spec.height = figures.length > 1 ? 170 : 240;
    for (const layer of spec.layer) {
      if (layer.encoding?.y?.scale) layer.encoding.y.scale.domain = [0, rows[0].top ?? 1];
    }
    await fit(places[i], spec);
  }
}

/** Move to a section's heading. Escape goes back to where the reader was. */
function visit(section) {
  const origin = document.activeElement;
  section.onkeydown = (event) => event.key === "Escape" && origin.focus();
  section.querySelector("h2").focus({ preventScroll: true });
  section.scrollIntoView({ block: "start" });
}

/** Whether a text has every word of a query, whatever their case or accents. */
const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
function matching(query) {
  const words = folded(query).split(/\s+/).filter(Boolean);
  return (text) => !words.length || words.every((word) => folded(text).includes(word));
}
