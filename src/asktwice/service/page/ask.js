// The form for a question, its progress and its result.

import { call, events } from "./api.js";
import { answerView, checksView, decisionView } from "./assessment.js";
import { byId, make, sentence, showProblem } from "./dom.js";

const form = byId("ask-form");
let inFlight = null;

export function startAsking(service, onAssessed) {
  form.addEventListener("input", followInput);
  form.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) form.requestSubmit();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (!inFlight) ask(service).then(onAssessed);
  });
  byId("stop").addEventListener("click", () => {
    inFlight?.abort();
    byId("submit").focus();
  });
  followInput();
}

function followInput() {
  const isChoice = form.elements.kind.value === "choice";
  byId("options-field").hidden = !isChoice;
  byId("options").required = isChoice;
  byId("submit").textContent = byId("reply").value.trim() ? "Check this answer" : "Ask and check";
}

async function ask(service) {
  inFlight = new AbortController();
  // The last decision must never stand under a new question.
  byId("result").replaceChildren();
  // Nor may an earlier patient's context be sent unseen.
  if (byId("reply").value.trim() || byId("context").value.trim()) byId("more").open = true;
  showProblem("");
  showProgress("sending", true);
  let ending = "";
  try {
    show(await assess(inFlight.signal), service);
  } catch (error) {
    if (inFlight.signal.aborted) ending = "stopped";
    else showProblem(`Nothing was checked. ${sentence(error.message)}`);
  }
  inFlight = null;
  showProgress(ending, false);
}

async function assess(signal) {
  const kind = form.elements.kind.value;
  const body = {
    question: byId("question").value,
    kind,
    options: kind === "choice" ? readOptions(byId("options").value) : null,
    reply: byId("reply").value.trim() || null,
    context: byId("context").value.trim() || null,
  };
  for await (const event of events(await call("v1/assess/events", { method: "POST", body, signal }))) {
    if (event.assessment) return event.assessment;
    if (event.error) throw new Error(event.error.message);
    showProgress(event.progress, true);
  }
  throw new Error("The service stopped before it had finished.");
}

/** Typed letters are dropped only if they run A, B, C…, so that "E. coli" keeps its name. */
function readOptions(text) {
  const lines = text.split("\n").map((line) => line.trim()).filter(Boolean);
  const parts = lines.map((line) => line.match(/^\(?([a-z])[.):]\s+(.+)/i));
  const lettered = parts.every((part, place) => part?.[1].toUpperCase() === String.fromCharCode(65 + place));
  return lettered ? parts.map((part) => part[2]) : lines;
}

function show(assessment, service) {
  const withheld = service.on_review === "withhold" && assessment.decision !== "accept";
  byId("result").append(
    make(
      "article.card",
      decisionView(assessment),
      make("p.hint.text", `Asked: ${assessment.question}`),
      answerView(assessment, { withheld }),
      checksView(assessment),
    ),
  );
  byId("result").focus();
}

function showProgress(stage, working) {
  byId("progress").textContent = sentence(stage);
  byId("working").hidden = byId("stop").hidden = !working;
  byId("submit").ariaDisabled = String(working);
}
