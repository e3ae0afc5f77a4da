// The steps of an explanation, each with its two answers side by side and its sources.

import { make, sentence } from "./dom.js";

const LOOKS = {
  inconsistent: ["!", "In doubt"],
  consistent: ["=", "Consistent"],
  unchecked: ["?", "Not checked"],
};

/** The worst of a step's verdicts. */
export function stateOf(step) {
  const verdicts = Object.values(step.verdicts);
  if (verdicts.includes("inconsistent")) return "inconsistent";
  return verdicts.length && !verdicts.includes("unreadable") ? "consistent" : "unchecked";
}

export function sign(symbol) {
  return Object.assign(make("span.sign", symbol), { ariaHidden: "true" });
}

export function stepsView(steps) {
  const first = steps.find((step) => stateOf(step) === "inconsistent");
  return make("ol.steps", steps.map((step) => make("li", stepView(step, step === first))));
}

function stepView(step, open) {
  const state = stateOf(step);
  const [symbol, word] = LOOKS[state];
  const verdicts = Object.entries(step.verdicts).map(([method, verdict]) => `${method}: ${verdict}`);
  const view = make(
    `details.step.${state}`,
    make("summary", make("span.verdict", sign(symbol), word), make("span.text", step.statement)),
    make(
      "div.checks",
      step.question && [make("h4", "Question that tests this step"), make("p.text", step.question)],
      (step.blind_answer ?? step.informed_answer) !== null &&
        make(
          "div.pair",
          answerView("Answered without seeing the step", step.blind_answer),
          answerView("Answered with the step in view", step.informed_answer),
        ),
      step.skipped && make("p.hint", `Left out: ${step.skipped}`),
      step.note && make("p.hint", sentence(step.note)),
      verdicts.length > 1 && make("p.hint", verdicts.join(" · ")),
      !verdicts.length && !step.skipped && make("p.hint", "No check of this step was completed."),
      step.citations && sourcesView(step.citations),
    ),
  );
  view.open = open;
  return view;
}

function answerView(title, answer) {
  return make("div", make("h4", title), answer ? make("p.text", answer) : make("p.hint", "No answer."));
}

function sourcesView(passages) {
  const quotes = passages.map((passage) => make("blockquote", make("p.text", passage.text), citation(passage)));
  return [make("h4", "Sources"), ...(quotes.length ? quotes : [make("p.hint", "Nothing relevant was found.")])];
}

function citation({ id, title, source }) {
  if (!/^https?:\/\//i.test(source ?? "")) return make("cite", [title, source].filter(Boolean).join(", ") || id);
  const link = Object.assign(make("a", title || source), { href: source, target: "_blank", rel: "noreferrer" });
  return make("cite", link);
}
