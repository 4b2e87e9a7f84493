// A long list, a page at a time; and a table on top of it that can be searched and sorted.

const PRINTED_ROWS = 200;
const isBareNumber = (text) => /^-?[\d.]+$/.test(text);
/** A label as findings spell it: a bare number has its column's name before it. */
const spelled = (column, text) => (isBareNumber(text) ? `${column} ${text}` : text);

class Pager {
  /** `draw` is given the items of the current page, and whether they are for paper. */
  constructor({ size, noun, draw }) {
    Object.assign(this, { size, noun, draw, items: [], start: 0 });
    const button = (text, step) => element("button", { onclick: () => this.turn(step) }, text);
    this.back = button("Previous", -size);
    this.next = button("Next", size);
    this.status = element("span", { role: "status" });
    this.element = element("div", { className: "pager" }, this.status, this.back, this.next);
    addEventListener("beforeprint", () => this.render(0, PRINTED_ROWS, true));
    addEventListener("afterprint", () => this.render());
  }

  show(items) {
    Object.assign(this, { items, start: 0 });
    this.render();
  }

  turn(step) {
    if (this.start + step < 0 || this.start + step >= this.items.length) return;
    this.start += step;
    this.render();
  }

  render(start = this.start, size = this.size, isPrinted = false) {
    const total = this.items.length;
    const end = Math.min(start + size, total);
    const range = end - start < total ? `${whole(start + 1)} to ${whole(end)} of ` : "";
    this.status.textContent = total ? range + counted(total, this.noun) : "Nothing matches.";
    this.back.hidden = this.next.hidden = total <= this.size;
    // A button that is really disabled would lose the keyboard's focus.
    this.back.ariaDisabled = start === 0;
    this.next.ariaDisabled = end === total;
    this.draw(this.items.slice(start, end), isPrinted);
  }
}

class Table {
  /**
   * Each column has a `title`, a `cell(row)` and the `value(row)` that it sorts by. One that is
   * `minor` is hidden on a phone. The first cell of a row is a button that calls `choose`.
   */
  constructor(section, { columns, noun, text, choose, size = 15 }) {
    Object.assign(this, { columns, text, choose, rows: [], order: null, chosen: null });
    this.keeps = () => true;
    this.search = element("input", { type: "search", dir: "auto", oninput: () => this.refresh() });
    this.controls = element("div", { className: "controls" });
    this.controls.append(element("label", {}, `Search the ${noun}s `, this.search));
    this.headings = columns.map((column) => {
      const button = element("button", { onclick: () => this.sortBy(column) }, column.title);
      return element("th", { scope: "col", className: this.classOf(column) }, button);
    });
    this.body = element("tbody");
    this.pager = new Pager({ size, noun, draw: (rows) => this.draw(rows) });
    const head = element("thead", {}, element("tr", {}, ...this.headings));
    const table = element("table", { className: "rows" }, head, this.body);
    section.append(this.controls, element("div", { className: "scroll" }, table), this.pager.element);
  }

  classOf(column) {
    return `${column.kind ?? ""} ${column.minor ? "minor" : ""}`;
  }

  show(rows, chosen) {
    Object.assign(this, { rows, chosen });
    this.search.value = "";
    this.controls.hidden = rows.length < 2;
    this.refresh();
  }

  sortBy(column) {
    const first = column.kind === "label" ? 1 : -1;
    const sign = this.order?.column === column ? -this.order.sign : first;
    this.order = { column, sign };
    const direction = sign > 0 ? "ascending" : "descending";
    this.headings.forEach((th, i) => (th.ariaSort = this.columns[i] === column ? direction : null));
    this.refresh();
  }

  refresh() {
    const matches = matching(this.search.value);
    const rows = this.rows.filter((row) => this.keeps(row) && matches(this.searched(row)));
    if (this.order) {
      const { column, sign } = this.order;
      const compare = column.kind === "label" ? collator.compare : (a, b) => a - b;
      rows.sort((one, other) => {
        const [a, b] = [column.value(one), column.value(other)];
        return a == null || b == null ? (a == null) - (b == null) : sign * compare(a, b);
      });
    }
    if (this.search.value) {
      const close = closeness(this.search.value);
      const scores = new Map(rows.map((row) => [row, close(this.searched(row))]));
      rows.sort((a, b) => scores.get(b) - scores.get(a));
    }
    this.pager.show(rows);
  }

  searched(row) {
    return spelled(this.columns[0].title, this.text(row));
  }

  /** Offer to show only some rows. `choices` has a test of a row for each name. */
  offer(choices) {
    const menu = element("select", {}, ...Object.keys(choices).map((name) => new Option(name)));
    menu.onchange = () => {
      this.keeps = choices[menu.value];
      this.refresh();
    };
    this.controls.append(element("label", {}, "Show ", menu));
  }

  mark(chosen) {
    this.chosen = chosen;
    for (const line of this.body.rows) line.ariaCurrent = line.row === chosen ? "true" : null;
  }

  draw(rows) {
    this.body.replaceChildren(...rows.map((row) => this.line(row)));
    this.mark(this.chosen);
  }

  line(row) {
    const cells = this.columns.map((column, i) => {
      const className = this.classOf(column);
      const content = [column.cell(row)].flat();
      if (i) return element("td", { className }, ...content);
      return element("th", { className, scope: "row" }, element("button", {}, ...content));
    });
    const onclick = () => {
      this.mark(row);
      this.choose(row);
    };
    return element("tr", { row, onclick }, ...cells);
  }
}

const labelColumn = (title, value) => ({
  title,
  value,
  kind: "label",
  cell: (row) => named(value(row), value(row), 50),
});

const countColumn = (title, value, minor = true) => ({
  title,
  value,
  minor,
  kind: "number",
  cell: (row) => whole(value(row)),
});

const estimateColumn = (title, minor = false) => ({
  title,
  minor,
  kind: "number",
  value: (row) => row.estimate,
  cell: (row) => estimated(row.estimate),
});
