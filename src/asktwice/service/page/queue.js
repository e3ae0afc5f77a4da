// The review queue, where an expert marks each answer right or wrong.

import { json } from "./api.js";
import { answerView, checksView, decisionView } from "./assessment.js";
import { byId, fold, make, sentence, showProblem } from "./dom.js";

const list = byId("reviews");
let lastShown = 0;
let latestLoad = 0;

byId("filter").addEventListener("change", () => loadQueue());
byId("more-reviews").addEventListener("click", () => loadQueue(lastShown));

export async function loadQueue(after = 0) {
  const load = ++latestLoad;
  const filter = byId("filter").querySelector(":checked").value;
  try {
    const queue = await json(`v1/reviews?after=${after}&${filter}`);
    if (load !== latestLoad) return;
    const items = queue.reviews.map(reviewView);
    if (after) list.append(...items);
    else list.replaceChildren(...(items.length ? items : [make("p.card", "There is nothing here.")]));
    if (after) items[0]?.querySelector("summary, textarea").focus();
    lastShown = queue.reviews.at(-1)?.number ?? after;
    byId("more-reviews").hidden = !queue.has_more;
    showCounts(queue);
  } catch (error) {
    showProblem(error.message);
  }
}

export function refreshCounts() {
  json("v1/reviews?limit=1").then(showCounts, (error) => showProblem(error.message));
}

function showCounts({ waiting, audits_waiting, marked }) {
  byId("waiting").textContent = waiting;
  byId("counts").textContent = `${waiting} waiting (${audits_waiting} for audit), ${marked} marked`;
}

function reviewView(review) {
  const { assessment, history, context } = review;
  const options = Object.entries(assessment.options ?? {}).map(([letter, text]) => make("li", `${letter}. ${text}`));
  const turns = history.map(([role, content]) => make("p.text", make("b", `${sentence(role)}: `), content));
  const asked = new Date(review.asked_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  return make(
    "article.card.item",
    make(
      "div.row",
      make("span.hint", `No. ${review.number} · ${asked}`),
      assessment.decision === "review" && make("span.tag", "Sent to review"),
      review.audited && make("span.tag", "Drawn for audit"),
    ),
    make("h2.text", assessment.question),
    options.length > 0 && make("ul.options", options),
    turns.length > 0 && fold("Earlier in the chat", turns),
    context && fold("Context", make("p.text", context)),
    answerView(assessment, { wholeReply: true }),
    fold("The checks", decisionView(assessment), checksView(assessment)),
    markingView(review),
  );
}

function markingView({ number, mark }) {
  const note = Object.assign(make("textarea"), { id: `note-${number}`, rows: 1, maxLength: 10000, spellcheck: false });
  const status = Object.assign(make("span.hint"), { role: "status" });
  const right = make("button", "Mark right");
  const wrong = make("button", "Mark wrong");

  function showMark(saved) {
    right.ariaPressed = String(saved?.correct === true);
    wrong.ariaPressed = String(saved?.correct === false);
    status.textContent = saved ? `Saved: marked ${saved.correct ? "right" : "wrong"}.` : "";
  }

  async function save(correct) {
    status.textContent = "Saving";
    try {
      const body = { correct, note: note.value };
      showMark((await json(`v1/reviews/${number}/mark`, { method: "PUT", body })).mark);
      refreshCounts();
    } catch (error) {
      status.textContent = `Not saved. ${error.message}`;
    }
  }

  note.value = mark?.note ?? "";
  note.addEventListener("input", () => (status.textContent = "Press a mark to save the note."));
  right.addEventListener("click", () => save(true));
  wrong.addEventListener("click", () => save(false));
  showMark(mark);
  const label = Object.assign(make("label", "Note (optional)"), { htmlFor: note.id });
  return make("div.marking", label, note, make("div.row", right, wrong, status));
}
