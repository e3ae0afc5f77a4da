// Sending the input, and showing its claims as they are checked, and then the result.

import { call, events } from "./api.js";
import { button, byId, fill, fold, make, sentence, showProblem, viewOf } from "./dom.js";
import { NotReady, readyInput, startForm } from "./form.js";

const SLOW_SECONDS = 30;
const form = byId("ask-form");
const result = byId("result");
let inFlight = null;
let lastNews = 0;

export function startAsking(service, onAssessed) {
  // A verdict must never stand under input that it is not about.
  startForm(service, () => [result, byId("not-sent")].forEach((each) => fill(each)));
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!inFlight) ask().then(onAssessed);
  });
  byId("stop").addEventListener("click", ({ detail }) => detail < 2 && inFlight?.abort());
}

export function showResult() {
  if (!result.firstChild) return byId("reply").focus({ preventScroll: true });
  result.focus({ preventScroll: true });
  result.scrollIntoView({ block: "start" });
}

async function ask() {
  const { signal } = (inFlight = new AbortController());
  const began = Date.now();
  const ticking = setInterval(() => showTime(began), 1000);
  fill(result);
  fill(byId("not-sent"));
  showProblem("");
  showWorking(true);
  const stopped = new Promise((_, reject) => signal.addEventListener("abort", reject));
  const outcome = await Promise.race([assess(signal), stopped]).catch((error) =>
    signal.aborted ? new Error("You stopped the check.") : error,
  );
  inFlight = null;
  clearInterval(ticking);
  showWorking(false);
  if (outcome instanceof NotReady) return refuse(outcome);
  const view = outcome instanceof Error ? failure(outcome) : outcome;
  view.querySelector(".decision.unchecked")?.append(button("button.primary", "Try again", () => form.requestSubmit()));
  fill(result, make("article.card", view));
  showResult();
}

async function assess(signal) {
  const { row, omissions } = await readyInput(showProgress);
  const response = await call(`v1/assess/events?view=true&omissions=${omissions}`, { method: "POST", body: row, signal });
  for await (const event of events(response)) {
    if (event.assessment) return viewOf(event.view);
    if (event.error) throw Object.assign(new Error(event.error.message), { code: event.error.code });
    showProgress(event.progress);
    if (event.view) showDraft(viewOf(event.view), event.progress);
  }
  throw new Error("The service stopped before it had finished.");
}

/** Only the first draft holds the sources. */
function showDraft(view, progress) {
  if (result.firstChild) {
    result.querySelector(".answer").replaceWith(view.querySelector(".answer"));
  } else {
    const working = Object.assign(make("progress"), { ariaLabel: "Checking" });
    const stop = button("button.link", "Stop checking", () => inFlight?.abort());
    fill(result, make("article.card", make("div.checking", working, make("b"), stop), view));
    result.scrollIntoView({ block: "start" });
  }
  fill(result.querySelector(".checking b"), `No verdict yet. ${sentence(progress)}.`);
}

function refuse({ message, control }) {
  fill(byId("not-sent"), `Nothing was checked. ${message}`);
  document.querySelector(control).focus();
  byId("not-sent").scrollIntoView({ block: "nearest" });
}

/** A model's error names flags and keys, which only whoever runs the service can act on. */
function failure({ code, message }) {
  const isOfModel = code === "upstream_failed";
  const cause = isOfModel ? "The model refused the request, or did not respond." : sentence(message);
  return make(
    "div.assessment",
    make("div.decision.unchecked", make("h2", "Nothing was checked"), make("p", cause)),
    isOfModel && make("div.folds", fold("Technical details", make("p.text", message))),
  );
}

function showWorking(working) {
  if (working) byId("submit").focus({ preventScroll: true });
  byId("fields").disabled = working;
  byId("working").hidden = byId("stop").hidden = !working;
  byId("submit").ariaDisabled = String(working);
  byId("elapsed").textContent = "";
  showProgress(working ? "sending" : "");
  if (working) byId("actions").scrollIntoView({ block: "nearest" });
}

function showProgress(stage) {
  lastNews = Date.now();
  fill(byId("progress"), sentence(stage));
  byId("slow").hidden = true;
}

function showTime(began) {
  const secondsSince = (time) => Math.round((Date.now() - time) / 1000);
  byId("elapsed").textContent = `· ${secondsSince(began)} s`;
  if (!byId("slow").hidden || !byId("key-form").hidden || secondsSince(lastNews) < SLOW_SECONDS) return;
  byId("slow").hidden = false;
  if (!result.firstChild) byId("slow").scrollIntoView({ block: "nearest" });
}
