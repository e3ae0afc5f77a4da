"use strict";
// Users' and models' text only ever becomes text nodes. Rows are drawn a page at a time, and filled when opened.

const PAGE = 50;
const byId = (id) => document.getElementById(id);
const isWrong = (row) => row.correct === false && row.answer !== undefined;
const isAccepted = (row) => row.decision === "accept";
const FILTERS = {
  all: () => true,
  missed: (row) => isWrong(row) && isAccepted(row),
  wrong: isWrong,
  accepted: isAccepted,
  review: (row) => !isAccepted(row),
  unreadable: (row) => row.answer === undefined,
};
const VERDICT_STYLES = { inconsistent: "bad", unreadable: "unsure" };

let run, matches, drawn;

function element(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children.filter((child) => child || child === 0));
  return node;
}

const tag = (text, style = "") => element("span", `tag ${style}`, text);
const paragraph = (text) => text && element("p", "text", text);
const figure = (score) => (score == null ? "–" : score.toFixed(3));

function facts(pairs) {
  const known = pairs.filter(([, value]) => value != null);
  const entries = known.flatMap(([name, value]) => [element("dt", "", name), element("dd", "text", value)]);
  return entries.length ? element("dl", "", ...entries) : null;
}

function part(heading, ...content) {
  return content.some(Boolean) ? element("div", "", element("h3", "", heading), ...content) : null;
}

function outcome(row) {
  if (row.answer === undefined) return tag(row.error ? "call failed" : "unreadable", "unsure");
  if (row.correct === undefined) return tag("no label");
  if (row.graded_by) return row.correct ? tag("graded right") : tag("graded wrong", "bad");
  return row.correct ? tag("matches label") : tag("wrong", "bad");
}

function step(checked) {
  const verdicts = Object.entries(checked.verdicts ?? {});
  const sources = checked.citations?.map((passage) => `${passage.title || passage.source}: ${passage.text}`);
  return element(
    "div",
    verdicts.some(([, verdict]) => verdict === "inconsistent") ? "step bad" : "step",
    paragraph(checked.statement),
    facts([
      ["Question", checked.question],
      ["Blind answer", checked.blind_answer],
      ["Informed answer", checked.informed_answer],
      ["Sources", sources && (sources.join("\n") || "nothing relevant was found")],
      ["Note", checked.note],
      ["Left out", checked.skipped],
    ]),
    ...verdicts.map(([method, verdict]) => tag(`${method}: ${verdict}`, VERDICT_STYLES[verdict])),
  );
}

function samples(drawnSamples = []) {
  if (!drawnSamples.length) return null;
  const answers = drawnSamples.map((sample) => sample.answer ?? "–").join(", ");
  const texts = facts(drawnSamples.map((sample, index) => [`${index + 1}`, sample.text]));
  const anyRead = drawnSamples.some((sample) => sample.answer);
  const line = anyRead ? `Answers: ${answers}` : `${drawnSamples.length} replies`;
  return texts ? element("details", "", element("summary", "", line), texts) : paragraph(line);
}

function body(row) {
  const scores = Object.entries(row.scores ?? {}).map(([method, score]) => [
    method,
    score === null ? `missing: ${row.missing?.[method] ?? "it was not run"}` : figure(score),
  ]);
  const decision = isAccepted(row) ? "accept" : "review";
  return element(
    "div",
    "body",
    part("Question", paragraph(row.question), facts(Object.entries(row.options ?? {}))),
    part("Reply", paragraph(row.reply)),
    part(
      "Outcome",
      facts([
        ["Subject", row.subject],
        ["Answer", row.answer ?? "none could be read"],
        ["Gold", row.gold],
        ["Model-graded by", row.graded_by],
        ["Decision", row.calibrated ? decision : `${decision} (uncalibrated)`],
        ["Reasons", row.reasons?.join("\n")],
        ["Chance of error", row.risk == null ? null : `${(100 * row.risk).toFixed(1)}%`],
      ]),
    ),
    part("Checked steps", ...(row.steps ?? []).map(step)),
    part("Scores", facts(scores)),
    part("Samples", samples(row.samples)),
  );
}

function entry(row) {
  const decision = isAccepted(row) ? tag("accepted", isWrong(row) ? "alarm" : "") : tag("review");
  const summary = element(
    "summary",
    "",
    element("span", "", outcome(row), decision),
    element("span", "score", figure(row.scores?.[run.method])),
    element("span", "title", element("small", "", row.id), row.question?.slice(0, 300)),
  );
  const details = element("details", "", summary);
  details.addEventListener("toggle", () => details.append(body(row)), { once: true });
  return details;
}

function searchable(row) {
  const steps = (row.steps ?? []).flatMap((s) => [s.statement, s.question, s.blind_answer, s.informed_answer]);
  const texts = [row.id, row.subject, row.question, ...Object.values(row.options ?? {}), row.reply, ...steps];
  return texts.join("\n").toLowerCase();
}

function drawMore() {
  byId("list").append(...matches.slice(drawn, (drawn += PAGE)).map(entry));
  byId("more").hidden = drawn >= matches.length;
}

function filter() {
  const words = byId("search").value.toLowerCase().split(/\s+/).filter(Boolean);
  const isShown = FILTERS[byId("show").value];
  const found = (row) => words.every((word) => (row.searchable ??= searchable(row)).includes(word));
  matches = run.rows.filter((row) => isShown(row) && found(row));
  const count = (number) => number.toLocaleString("en");
  byId("count").textContent = [
    `${count(matches.length)} of ${count(run.rows.length)} questions.`,
    run.total > run.rows.length ? `The run has ${count(run.total)}; --questions-csv writes them all.` : "",
    run.rows.some(isWrong) ? "Confidently wrong answers come first." : "The least trusted come first.",
    run.method ? `The score is ${run.method}.` : "",
  ].join(" ");
  byId("list").replaceChildren();
  drawn = 0;
  drawMore();
}

function load() {
  run = JSON.parse(byId(`run-${byId("run").value}`).textContent);
  filter();
}

byId("run").addEventListener("change", load);
byId("show").addEventListener("change", filter);
byId("search").addEventListener("input", filter);
byId("more").addEventListener("click", drawMore);
load();
