// The grid of students by skills.

const GRID_SKILLS = 150;
const ROOMY_SKILLS = 12;
const PRINTED_SKILLS = 24;
const [MASTERED, NOT_YET, STUCK, DECLINING, UNSURE] = [0, 1, 2, 3, 4];
const URGENCY = { [STUCK]: 4, [DECLINING]: 3, [NOT_YET]: 2, [UNSURE]: 1, [MASTERED]: 0 };
const need = ({ counts }) => counts[NOT_YET] + counts[STUCK] + counts[DECLINING];
const hasTried = ({ counts }) => counts.some(Boolean);
const byName = (a, b) => collator.compare(a.name, b.name);
const ORDERS = {
  need: (a, b) => need(b) - need(a),
  name: byName,
  mastered: (a, b) => b.counts[MASTERED] - a.counts[MASTERED],
  unsure: (a, b) => b.counts[UNSURE] - a.counts[UNSURE],
};
const ARROWS = { ArrowUp: [-1, 0], ArrowDown: [1, 0], ArrowLeft: [0, -1], ArrowRight: [0, 1] };

/** A student's verdicts, by the number of the skill. */
function verdictsOf(student) {
  const kinds = data.verdicts.length;
  return new Map((student.cells ?? []).map((cell) => [Math.floor(cell / kinds), cell % kinds]));
}

/** A student, whose `counts` of verdicts are on these skills alone. */
function within(student, skills) {
  const counts = data.verdicts.map(() => 0);
  for (const [skill, verdict] of verdictsOf(student)) if (skills.has(skill)) counts[verdict]++;
  return { student, name: student.name, counts };
}

class Grid {
  constructor(section, { students, skills, chooseStudent, chooseSkill }) {
    Object.assign(this, { students, skills, chooseStudent, chooseSkill });
    this.holder = section.querySelector(".scroll");
    this.note = element("p", { className: "hint" });
    this.pager = new Pager({ size: 25, noun: "student", draw: (...page) => this.draw(...page) });
    section.append(this.pager.element, this.note);
    for (const id of ["find-student", "find-skill", "order"]) {
      byId(id).oninput = () => this.refresh();
    }
    this.holder.onclick = (event) => this.choose(event.target.closest("td, th"));
    this.holder.onkeydown = (event) => this.press(event);
    this.refresh();
  }

  refresh() {
    const [isStudent, isSkill] = ["find-student", "find-skill"].map((id) => matching(byId(id).value));
    const skills = this.skills.filter((skill) => isSkill(spelled("skill", skill.name)));
    this.columns = skills.slice(0, GRID_SKILLS).sort(byName);
    this.note.textContent =
      skills.length > GRID_SKILLS
        ? `These are the ${GRID_SKILLS} most practised of ${whole(skills.length)} skills. Search for the others.`
        : "";
    const found = new Set(skills.map((skill) => skill.index));
    const rows = this.students.filter(({ name }) => isStudent(spelled("student", name))).map((s) => within(s, found));
    // Among equals, those who have not tried these skills come last.
    rows.sort((a, b) => ORDERS[byId("order").value](a, b) || hasTried(b) - hasTried(a));
    this.needy = new Set(rows.filter(need).map((row) => row.student));
    this.pager.show(skills.length ? rows.map((row) => row.student) : []);
  }

  /** Paper cannot scroll, so there the skills are split over tables of those who tried them. */
  draw(students, isPrinted) {
    if (isPrinted) students = this.printed(students);
    const width = isPrinted ? PRINTED_SKILLS : GRID_SKILLS;
    const tables = [];
    for (let start = 0; start < this.columns.length; start += width) {
      const skills = this.columns.slice(start, start + width);
      const indices = new Set(skills.map((skill) => skill.index));
      const isShown = (student) => !isPrinted || hasTried(within(student, indices));
      tables.push(this.table(students.filter(isShown), skills));
    }
    this.holder.replaceChildren(...tables);
    const first = this.holder.querySelector("tbody th");
    if (first) first.tabIndex = 0;
  }

  /** Paper takes the first students, and everyone after them who needs help. */
  printed(first) {
    const all = this.pager.items;
    const students = [...first, ...all.slice(first.length).filter((s) => this.needy.has(s))];
    const left = counted(all.length - students.length, "other student");
    this.pager.status.textContent =
      counted(students.length, "student") +
      (students.length < all.length ? `, with all who need help. ${left} did not fit.` : "");
    return students;
  }

  table(students, skills) {
    const headings = skills.map((skill) =>
      element("th", { scope: "col", tabIndex: -1, skill }, named(skill.name)),
    );
    const lines = students.map((student) => {
      const verdicts = verdictsOf(student);
      const cells = skills.map((skill) => {
        const verdict = verdicts.get(skill.index);
        const [words, sign] = data.verdicts[verdict] ?? ["not tried", ""];
        const className = verdict == null ? "blank" : `v${verdict}`;
        const title = `${skill.name}: ${words}`;
        const properties = { className, title, ariaLabel: words, tabIndex: -1, student, skill };
        return element("td", properties, sign);
      });
      const name = element("th", { scope: "row", tabIndex: -1, student }, named(student.name));
      return element("tr", {}, name, ...cells);
    });
    const head = element("tr", {}, element("th", { tabIndex: -1 }, "Student"), ...headings);
    const className = skills.length <= ROOMY_SKILLS ? "grid roomy" : "grid";
    return element(
      "table",
      { className, role: "grid", ariaLabel: "Students by skills" },
      element("thead", {}, head),
      element("tbody", {}, ...lines),
    );
  }

  choose(cell) {
    if (cell?.student) this.chooseStudent(cell.student, cell.skill);
    else if (cell?.skill) this.chooseSkill(cell.skill);
  }

  /** The grid is one stop for Tab, and arrows move within it. */
  press(event) {
    const cell = event.target.closest("td, th");
    const step = ARROWS[event.key];
    if (!cell || !(step || event.key === "Enter" || event.key === " ")) return;
    event.preventDefault();
    if (!step) return this.choose(cell);
    const line = cell.closest("table").rows[cell.parentElement.rowIndex + step[0]];
    const next = line?.cells[cell.cellIndex + step[1]];
    if (!next) return;
    this.holder.querySelector("[tabindex='0']").tabIndex = -1;
    next.tabIndex = 0;
    next.focus();
  }
}
