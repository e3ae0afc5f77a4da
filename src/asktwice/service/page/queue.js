// The review queue: who is reviewing, and which answers are listed.

import { json } from "./api.js";
import { leftBehind, reviewCard, sameName } from "./card.js";
import { byId, fill, showProblem } from "./dom.js";
import { allSaved, isUnsaved } from "./saving.js";

const STORED = "asktwice-reviewer";
const STORED_FILTERS = "asktwice-filters";
const SEARCHED = ["marked", "disputed"];
const list = byId("reviews");
const filters = byId("filters").elements;
const chosen = () => filters.list.value;
let reviewer = sessionStorage.getItem(STORED);
let loading = null;
let next = null;
let counts = null;
let typing;

/** Each gives its reviews, and where a next page begins. */
const LISTS = {
  mine: (_, signal) => take(false, signal),
  audits: (_, signal) => take(true, signal),
  marked: (before, signal) => search(false, before, signal),
  disputed: (before, signal) => search(true, before, signal),
  waiting: (after, signal) => oldestFirst(false, after, signal),
  unfinished: (after, signal) => oldestFirst(true, after, signal),
};

async function oldestFirst(unfinished, after, signal) {
  const query = new URLSearchParams({ view: true, limit: 10, unfinished, after: after ?? 0 });
  const { reviews, has_more } = await json(`v1/reviews?${query}`, { signal });
  return { reviews, next: has_more ? reviews.at(-1).number : null };
}

async function take(audited_only, signal) {
  const body = { reviewer, audited_only };
  return { reviews: await json("v1/reviews/take?view=true", { method: "POST", body, signal }), next: null };
}

function search(disputed_only, before, signal) {
  const query = { view: true, limit: 10, search: filters.search.value, disputed_only, ...(before && { before }) };
  return json(`v1/reviews/marked?${new URLSearchParams(query)}`, { signal });
}

export function enterQueue() {
  byId("name-form").hidden = Boolean(reviewer);
  byId("lists").hidden = !reviewer;
  fill(byId("reviewer"), reviewer);
  if (reviewer) load();
  else byId("name").focus();
}

export function leaveQueue() {
  loading?.abort();
  allSaved();
}

/** The first page of the chosen list, or the page at `from`. A card whose mark could not be saved stays. */
async function load(from = null) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  await allSaved();
  try {
    const page = await LISTS[chosen()](from, signal);
    await allSaved();
    signal.throwIfAborted();
    const kept = [...list.children].filter((card) => from || isUnsaved(card));
    const own = kept.filter((card) => card.matches(".item"));
    const isNew = (review) => !own.some((card) => card.dataset.asked === review.asked_at);
    const cards = page.reviews.filter(isNew).map((review) => reviewCard(review, reviewer, refreshCounts));
    fill(list, kept, cards);
    next = page.next;
    showProblem("");
    await refreshCounts();
    return cards[0];
  } catch (error) {
    if (!signal.aborted) showProblem(`The queue was not loaded. ${error.message}`);
  }
}

/** Numbers alone: an asker's page must fetch no stored answer. */
export async function refreshCounts() {
  counts = await json("v1/reviews/counts", { background: true }).catch(() => counts);
  if (!counts) return;
  const { waiting, audits_waiting, marked, unfinished, disputed } = counts;
  const summary = `${waiting} waiting (${audits_waiting} for audit), ${marked} marked, ${unfinished} with claims to mark, ${disputed} in disagreement`;
  const left = { mine: waiting, audits: audits_waiting, waiting }[chosen()];
  byId("waiting").textContent = waiting;
  if (byId("counts").textContent !== summary) byId("counts").textContent = summary;
  byId("nothing").hidden = list.children.length > 0;
  byId("nothing").textContent = left === undefined ? "No marked answer fits." : left ? whyNone(left) : whatElse(counts);
  byId("more").hidden = !next && left === undefined;
  byId("more").textContent = next ? "Show more" : "Load new answers";
}

function whyNone(left) {
  const some = left === 1 ? "1 answer is waiting. It has" : `${left} answers are waiting. They have`;
  return `${some} just arrived, or ${left === 1 ? "is" : "are"} with another reviewer. “All waiting” lists every one.`;
}

/** Calibration stops at the first audit that has no label, so these are waiting too. */
function whatElse({ unfinished, disputed }) {
  const lists = [unfinished && `${unfinished} under “Claims to mark”`, disputed && `${disputed} under “Disagreements”`].filter(Boolean);
  return lists.length ? `No new answer has come. Still to finish: ${lists.join(", and ")}.` : "Nothing is waiting.";
}

[filters.list.value, filters.search.value] = JSON.parse(sessionStorage.getItem(STORED_FILTERS)) ?? ["mine", ""];

byId("name-form").addEventListener("submit", (event) => {
  event.preventDefault();
  sessionStorage.setItem(STORED, (reviewer = byId("name").value.trim()));
  // A card marks under the name that it was made for, so no other reviewer may be left with one.
  const unsaved = [...list.children].filter(isUnsaved);
  fill(list, unsaved.map((card) => (sameName(card.dataset.reviewer, reviewer) ? card : leftBehind(card))));
  enterQueue();
  list.focus({ preventScroll: true });
});
byId("rename").addEventListener("click", async () => {
  await allSaved();
  await json("v1/reviews/take", { method: "POST", body: { reviewer, limit: 0 }, background: true }).catch(() => null);
  sessionStorage.removeItem(STORED);
  reviewer = null;
  enterQueue();
});
byId("filters").addEventListener("submit", (event) => event.preventDefault());
byId("filters").addEventListener("input", ({ target }) => {
  if (!SEARCHED.includes(chosen())) {
    if (target === filters.search) filters.list.value = "marked";
    else filters.search.value = "";
  }
  sessionStorage.setItem(STORED_FILTERS, JSON.stringify([chosen(), filters.search.value]));
  clearTimeout(typing);
  typing = setTimeout(load, target.id === "search" ? 250 : 0);
});
byId("more").addEventListener("click", async () => {
  const first = await load(next);
  first?.focus({ preventScroll: true });
  first?.scrollIntoView();
});
