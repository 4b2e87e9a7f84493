// A student's page and a skill's class curve, and what opens them.

const [students, skills] = await Promise.all([unpack(data.students), unpack(data.skills)]);
const ANSWERS = { 1: ["right", "●"], 0: ["wrong", "✕"], "~": ["partly right", "◐"] };
const skillOf = (pair) => skills[pair.column];
const subjectOf = (row) => (row.band_on === "mastery" ? "Mastery" : "Chance of a right answer");

function verdictOf({ verdict }) {
  const [words, sign] = data.verdicts[verdict];
  const mark = element("span", { className: `mark v${verdict}`, ariaHidden: "true" }, sign);
  return span("verdict", mark, ` ${words}`);
}

function answersOf({ marks }) {
  const answers = [...marks].map((mark) => ANSWERS[mark]);
  const ariaLabel = answers.map(([words]) => words).join(", ");
  const signs = answers.map(([words, sign]) => span(words, sign));
  return element("span", { className: "answers", role: "img", ariaLabel }, ...signs);
}

/** A skill's students by verdict, as one bar. */
function sharesOf({ counts }) {
  const title = counts.map((count, v) => `${whole(count)} ${data.verdicts[v][0]}`).join(", ");
  const parts = counts.map((n, v) => element("i", { className: `v${v}`, style: `flex:${n}` }));
  return element("span", { className: "shares", role: "img", title }, ...parts);
}

async function showPair(pair) {
  const details = [pair.reason];
  if (pair.lastDay) details.push(`last on ${pair.lastDay}`);
  if (pair.verdict === UNSURE && pair.toSettle) {
    details.push(`about ${counted(pair.toSettle, "more question")} would settle it`);
  }
  // The chart ends at the last answer, and the table may be for a later time.
  if (pair.atLastAnswer !== pair.estimate) {
    const [then, now] = [pair.atLastAnswer, pair.estimate].map((share) => points(share));
    details.push(`mastery was ${then}% at the last answer, and is ${now}%${data.asOf}`);
  }
  const caption = [
    element("b", {}, named(skillOf(pair).name)),
    " ",
    span("now", verdictOf(pair), ` (${details.join("; ")})`),
    span("now narrow", `${data.bandName}: `, certified(pair)),
  ];
  const figure = { caption, rows: await rowsOf(data.histories, pair.pair) };
  const absent = "This page had no room for this chart. The latest answers are in the table.";
  await drawHistories(byId("student"), data.studentChart, [figure], absent);
}

const pairTable = new Table(byId("student"), {
  noun: "skill",
  size: 12,
  columns: [
    labelColumn("Skill", (pair) => skillOf(pair).name),
    {
      title: "Verdict",
      value: (pair) => URGENCY[pair.verdict],
      cell: (pair) => [verdictOf(pair), span("reason", pair.reason)],
    },
    estimateColumn("Mastery"),
    { title: "Likely range", minor: true, value: (pair) => pair.low, cell: likely },
    {
      title: data.bandName,
      minor: true,
      value: (pair) => pair.lower,
      cell: (pair) => [certified(pair), pair.drift_exceeded ? span("alarm", " ▼ alarm") : ""],
    },
    { title: "Answers", minor: true, value: (pair) => pair.answers, cell: answersOf },
  ],
  text: (pair) => skillOf(pair).name,
  choose: async (pair) => {
    visit(byId("student"));
    await showPair(pair);
  },
});

async function showStudent(student, skill) {
  const section = byId("student");
  const pairs = await rowsOf(data.pages, student.index);
  pairs.sort((a, b) => URGENCY[b.verdict] - URGENCY[a.verdict] || a.estimate - b.estimate);
  const counts = student.counts.flatMap((n, v) => (n ? `${whole(n)} ${data.verdicts[v][0]}` : []));
  section.querySelector("h2").replaceChildren("Student: ", named(student.name));
  section.querySelector(".about").textContent =
    `${counted(student.answers, "answer")}. Skills: ${counts.join(", ")}.`;
  const chosen = pairs.find((pair) => skillOf(pair) === skill) ?? pairs[0];
  pairTable.show(pairs, chosen);
  if (chosen) return showPair(chosen);
  const absent = "This page had no room for this student's skills.";
  await drawHistories(section, null, [{ caption: [], rows: [] }], absent);
}

async function showSkill(skill) {
  const about = `${subjectOf(skill)}, from ${counted(skill.students, "student")}`;
  const caption = [element("b", {}, named(skill.name)), " ", span("now", about)];
  const figure = { caption, rows: await rowsOf(data.classCurves, skill.index) };
  skillTable.mark(skill);
  await drawHistories(byId("curve"), data.classChart, [figure], "This page had no room for it.");
}

async function chooseSkill(skill) {
  visit(byId("curve"), `skill=${skill.index}`);
  await showSkill(skill);
}

const skillTable = new Table(byId("skills"), {
  noun: "skill",
  columns: [
    labelColumn("Skill", (skill) => skill.name),
    { title: "Students", value: (skill) => skill.counts[MASTERED] / skill.students, cell: sharesOf },
    countColumn("Need help", need, false),
    ...[STUCK, MASTERED, UNSURE].map((v) => {
      const [words] = data.verdicts[v];
      return countColumn(words[0].toUpperCase() + words.slice(1), (skill) => skill.counts[v]);
    }),
    estimateColumn("Mean mastery", true),
    { title: "Certified recent average", minor: true, value: (skill) => skill.lower, cell: certified },
  ],
  text: (skill) => skill.name,
  choose: chooseSkill,
});

// Printing from a student's page, or with its button, gives a page that shows nobody else.
const printAlone = (isAlone) => document.body.classList.toggle("one-student", isAlone);
byId("print-student").onclick = () => {
  byId("print-student").focus();
  print();
};
addEventListener("beforeprint", () => printAlone(byId("student").contains(document.activeElement)));
addEventListener("afterprint", () => printAlone(false));

new Grid(byId("grid"), {
  students,
  skills,
  chooseSkill,
  chooseStudent: async (student, skill) => {
    visit(byId("student"), `student=${student.index}`);
    await showStudent(student, skill);
  },
});
const neediest = skills.toSorted(ORDERS.need);
skillTable.show(neediest, neediest[0]);
await showStudent(students[0]);
await showSkill(neediest[0]);
await followAddresses(async (fields) => {
  const [student, skill] = [students[fields.get("student")], skills[fields.get("skill")]];
  if (student) await showStudent(student);
  if (skill) await showSkill(skill);
  return (student && byId("student")) || (skill && byId("curve"));
});
