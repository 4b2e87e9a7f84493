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
function named(text, title = text, longest = 20) {
  // Where a long label is cut, its end stays in view: that is where such labels differ.
  const letters = [...text];
  if (letters.length < longest) return element("bdi", { title }, text);
  const [head, tail] = [letters.slice(0, -9), letters.slice(-9)].map((part) => part.join(""));
  return element("bdi", { title, className: "long" }, span("head", head), span("tail", tail));
}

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
  const isSmall = edge > 0 && edge < (share < 0.5 ? 0.1 : 0.01);
  const scale = 10 ** (isSmall ? Math.min(1 - Math.floor(Math.log10(100 * edge)), 4) : 0);
  return rounding(Number((100 * share * scale).toFixed(6))) / scale;
}

const estimated = (share) => (share == null ? "–" : span("estimated", `≈ ${points(share)}%`));
const likely = ({ low, high }) => span("estimated", `${points(low)}–${points(high)}%`);

/** A certified band, rounded outward so that it stays true. */
function certified({ lower, upper }) {
  if (lower == null) return "–";
  // A wide band gains nothing from decimals.
  if (upper - lower > 0.1) {
    [lower, upper] = [Math.floor(100 * lower + 1e-9) / 100, Math.ceil(100 * upper - 1e-9) / 100];
  }
  return span("certified", `${points(lower, Math.floor)}–${points(upper, Math.ceil)}%`);
}

/** A band and its estimate on a scale from 0 to `top`. */
function gauge({ lower, upper, estimate }, top = 1) {
  const along = (share) => Math.min((100 * share) / top, 100);
  const made = element("span", { className: "gauge", ariaHidden: "true" });
  if (lower != null) {
    made.append(element("i", { style: `left:${along(lower)}%;right:${100 - along(upper)}%` }));
  }
  if (estimate != null) made.append(element("b", { style: `left:${along(estimate)}%` }));
  return made;
}

async function embed(place, spec) {
  place.drawn?.finalize();
  // The library would put a label of its own in place of ours.
  spec = { ...spec, description: place.ariaLabel };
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
    spec.height = figures.length > 1 ? 170 : 260;
    for (const layer of spec.layer) {
      if (layer.encoding?.y?.scale) layer.encoding.y.scale.domain = [0, rows[0].top ?? 1];
    }
    await fit(places[i], spec);
  }
}

// Each visit is a step in the browser's history, so that Back returns to where the reader was.
const waypoints = [];
let opened = () => {};

function remember() {
  const step = history.state?.step ?? 0;
  waypoints[step] = { focused: document.activeElement, top: scrollY };
  return step;
}

/** Move to a section's heading. With an `address`, a link or a reload opens the same again. */
function visit(section, address = section.id) {
  history.pushState({ step: remember() + 1 }, "", `#${address}`);
  const back = element("a", { className: "back screen", href: "#" }, "← Back");
  const leave = (event) => {
    event.preventDefault();
    history.back();
  };
  back.onclick = leave;
  document.querySelector(".back")?.remove();
  section.prepend(back);
  section.onkeydown = (event) => event.key === "Escape" && back.isConnected && leave(event);
  enter(section);
}

function enter(section) {
  section.querySelector("h2").focus({ preventScroll: true });
  section.scrollIntoView({ block: "start" });
}

/** `open` is given the address's fields, such as #rate=3, and gives any section that it filled. */
async function followAddresses(open) {
  opened = () => open(new URLSearchParams(location.hash.slice(1)));
  const section = await opened();
  if (section) enter(section);
}

addEventListener("popstate", async ({ state }) => {
  const place = (state || !location.hash) && waypoints[state?.step ?? 0];
  document.querySelector(".back")?.remove();
  const section = await opened();
  if (place) {
    place.focused.focus({ preventScroll: true });
    scrollTo(0, place.top);
  } else if (section) enter(section);
});

const folded = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();
// Names that are copied from the findings have marks of direction, and dots between their parts.
const wordsOf = (text) => folded(text).replace(/\p{Cf}/gu, "").split(/[\s·]+/).filter(Boolean);

/** Whether a text has every word of a query, whatever their case or accents. */
function matching(query) {
  const words = wordsOf(query);
  return (text) => !words.length || words.every((word) => folded(text).includes(word));
}

/** How well a text fits a query: whole words beat parts of words, and more so in their order. */
function closeness(query) {
  const words = wordsOf(query);
  const phrases = [...words, ...words.slice(1).map((word, i) => `${words[i]} ${word}`)];
  return (text) => {
    const own = ` ${wordsOf(text).join(" ")} `;
    const score = (phrase) => own.includes(` ${phrase}`) + own.includes(` ${phrase} `);
    return phrases.reduce((sum, phrase) => sum + score(phrase), own === ` ${words.join(" ")} `);
  };
}
