// One stored answer, the controls with which an expert marks it, and what the other reviewers made of it.

import { button, fill, fold, make, viewOf, when } from "./dom.js";
import { Saver } from "./saving.js";

let cards = 0;

/** As the store compares them: in any case, and however they are spaced. */
export function sameName(one, other) {
  const key = (name) => name?.normalize("NFKC").trim().replace(/\s+/g, " ").toUpperCase().toLowerCase();
  return key(one) === key(other);
}

export function reviewCard(review, reviewer, onSaved) {
  const heading = make(
    "div.row",
    make("h2", `No. ${review.number}`),
    make("span.hint", when(review.asked_at)),
    review.audited && make("span.tag", "Drawn for audit"),
  );
  const card = Object.assign(make("article.card.item", heading, viewOf(review.view)), { tabIndex: -1 });
  Object.assign(card.dataset, { asked: review.asked_at, reviewer, number: review.number });
  card.append(marking(card, review, reviewer, onSaved));
  return card;
}

/** What is left of a card once another reviewer has come: its unsaved mark, which can only be sent or dropped. */
export function leftBehind(card) {
  card.classList.replace("item", "left-behind");
  const { reviewer, number } = card.dataset;
  return fill(card, make("b", `${reviewer}'s mark on No. ${number}`), card.querySelector(".status"));
}

function marking(card, review, reviewer, onSaved) {
  const { claims } = review.assessment;
  let mark = ownMark(review, reviewer);

  const noteBox = Object.assign(make("textarea"), { id: `note-${++cards}`, rows: 3, maxLength: 10000, spellcheck: false });
  const readAll = Object.assign(make("input"), { type: "checkbox" });
  const right = button("button", "Mark right", () => (wrongClaims(mark) ? askIfRight() : change({ correct: true })));
  const wrong = button("button.wrong", "Mark wrong", () => change({ correct: false }));
  const withdraw = button("button.link", "Withdraw my mark", () => change({ withdraw: true }, { focus: right }));
  const asking = Object.assign(make("div.asking.prompt"), { role: "alert" });
  const status = Object.assign(make("p.status"), { role: "status", tabIndex: -1 });
  const team = make("div.team");
  const showClaims = claimButtons(card, claims, () => mark.claims, markClaim);
  const saver = new Saver(card, review, reviewer, { saving: () => say("Saving…"), saved, failed });

  function change(fields, { focus, ...options } = {}) {
    if ("correct" in fields || fields.withdraw || fields.claims) fill(asking);
    mark = changed(mark, fields);
    showMark();
    saver.save(fields, options);
    focus?.focus();
  }

  function markClaim(claim) {
    if (claim.correct !== false || mark.correct !== true) return change({ claims: [claim] });
    change({ claims: [claim], correct: null });
    askIfRight();
  }

  function askIfRight() {
    const count = wrongClaims(mark);
    const answer = (text, correct, focus) => button("button", text, () => change({ correct }, { focus }));
    fill(
      asking,
      make("p", `You marked ${count === 1 ? "a claim" : `${count} claims`} wrong. Is the answer as a whole still right?`),
      make("div.row", answer("No, it is wrong", false, wrong), answer("Yes, it is right", true, right)),
    );
    asking.querySelector("button").focus();
  }

  function showMark() {
    right.ariaPressed = String(mark.correct === true);
    wrong.ariaPressed = String(mark.correct === false);
    withdraw.hidden = isBlank(mark);
    readAll.checked = mark.read_all;
    if (noteBox.value !== mark.note) noteBox.value = mark.note;
    showClaims();
  }

  function showTeam(latest) {
    fill(team, teamView(latest, reviewer, () => change({ settles: latest.marks.length }, { focus: status })));
  }

  function saved(latest) {
    const wasAtOdds = isAtOdds(mark);
    mark = ownMark(latest, reviewer);
    showMark();
    // Another device's mark can make it so.
    if (isAtOdds(mark) && !wasAtOdds) askIfRight();
    say(outcome(mark, latest));
    showTeam(latest);
    onSaved();
  }

  function failed(error) {
    const retry = error.code !== "other_answer" && button("button", "Try again", () => change({}, { focus: status }));
    const discard = button("button", "Discard this card", () => {
      (card.nextElementSibling ?? card.parentElement).focus();
      saver.discard();
    });
    fill(status, `Not saved. ${error.message} `, retry, discard).classList.add("problem");
    status.scrollIntoView({ block: "nearest" });
  }

  function say(text) {
    fill(status, text).classList.remove("problem");
  }

  noteBox.addEventListener("input", () => change({ note: noteBox.value }, { typing: true }));
  readAll.addEventListener("change", () => change({ read_all: readAll.checked }));
  showMark();
  showTeam(review);
  return make(
    "div.marking",
    make("h3", "Your mark"),
    claims.length > 0 && [
      make("p.hint", "To mark a single claim, choose it in the answer above."),
      make("label.tick", readAll, "I have read every claim. Those that I did not mark wrong count as right."),
    ],
    Object.assign(make("label", "Note ", make("span.hint", "optional")), { htmlFor: noteBox.id }),
    noteBox,
    make("div.row", right, wrong, withdraw),
    asking,
    status,
    team,
  );
}

/** A reviewer who was overruled has no verdict, and keeps their note. */
function ownMark({ current_marks, marks }, reviewer) {
  const isOwn = (mark) => sameName(mark.reviewer, reviewer);
  const { correct = null, claims = null, partial = false } = current_marks.find(isOwn) ?? {};
  return { correct, claims: claims ?? [], read_all: claims !== null && !partial, note: marks.findLast(isOwn)?.note ?? "" };
}

function changed(mark, { withdraw, claims = [], ...fields }) {
  if (withdraw) return { ...mark, correct: null, claims: [], read_all: false };
  const others = mark.claims.filter((old) => !claims.some(samePlace(old)));
  return { ...mark, ...fields, claims: [...others, ...claims.filter(({ correct }) => correct !== null)] };
}

const samePlace = (one) => (other) => one.start === other.start && one.end === other.end;
const wrongClaims = (mark) => (mark.claims ?? []).filter(({ correct }) => !correct).length;
const isAtOdds = (mark) => mark.correct === true && wrongClaims(mark) > 0;
const isBlank = ({ correct, claims, read_all }) => correct === null && !claims.length && !read_all;

function outcome(mark, review) {
  if (isBlank(mark)) return mark.note ? "Saved: your note, with no verdict of yours." : "Saved: you have no mark on this answer.";
  if (mark.correct === null) return "Saved so far. Mark the whole answer right or wrong to finish.";
  const saved = `Saved: marked ${mark.correct ? "right" : "wrong"}.`;
  if (review.disputed) return `${saved} Another reviewer disagrees.`;
  if (mark.correct) return review.unfinished ? `${saved} Its claims count once you tick that you have read them all.` : saved;
  const isPlaced = !review.assessment.claims.length || (!review.unfinished && review.current_marks.some(wrongClaims));
  return isPlaced ? saved : `${saved} Until you mark the wrong claims and tick the box, all its claims count as wrong.`;
}

/** The view numbers each claim by `data-key`. Returns the function that shows the marks that `marks()` gives. */
function claimButtons(card, claims, marks, onMark) {
  const claimOf = (element) => claims[element.closest("[data-key]").dataset.key];
  const markOn = (element) => marks().find(samePlace(claimOf(element)))?.correct;
  const parts = (selector) => [...card.querySelectorAll(selector)].filter(claimOf);

  for (const why of parts(".why")) {
    why.append(make("div.row.claim-buttons", make("button", "Claim is right"), make("button.wrong", "Claim is wrong")));
  }
  // The view copies a claim's box into the answer, and a copy has no listeners of its own.
  card.addEventListener("click", ({ target }) => {
    if (!target.matches(".claim-buttons button")) return;
    const { start, end } = claimOf(target);
    const correct = !target.matches(".wrong");
    onMark({ start, end, correct: markOn(target) === correct ? null : correct });
  });

  return () => {
    for (const part of parts("[data-key]")) {
      if (markOn(part) === undefined) delete part.dataset.mark;
      else part.dataset.mark = markOn(part) ? "right" : "wrong";
    }
    for (const each of parts(".claim-buttons button")) each.ariaPressed = String(markOn(each) === !each.matches(".wrong"));
  };
}

function teamView(review, reviewer, onSettle) {
  const { current_marks, disputed, marks } = review;
  const listed = (some) => make("ul.marks", some.map((mark) => markView(mark, review)));
  const others = current_marks.filter((mark) => !sameName(mark.reviewer, reviewer));
  const canSettle = ownMark(review, reviewer).correct !== null;
  const history = marks.filter((mark, n) => !isDraftOf(mark, marks[n + 1])).reverse();
  const what = review.label === null ? "The answer has" : "Its claims have";
  return [
    disputed
      ? make(
          "div.dispute",
          make("p", make("b", "Reviewers disagree."), ` ${what} no label until this is settled.`),
          listed(current_marks),
          canSettle ? button("button", "Settle it with my mark", onSettle) : make("p.hint", "Mark it to settle this."),
        )
      : others.length > 0 && listed(others),
    history.length > 1 && fold(`History of marks (${history.length})`, listed(history)),
  ];
}

/** A note is saved at each pause in its typing. */
function isDraftOf(mark, next) {
  const decided = ({ reviewer, correct, claims, partial, settles }) => JSON.stringify([reviewer, correct, claims, partial, settles]);
  return next && decided(mark) === decided(next) && next.note.startsWith(mark.note);
}

function markView(mark, { assessment }) {
  const wrong = assessment.claims.filter((claim) => mark.claims?.find(samePlace(claim))?.correct === false);
  // Places count code points, and a string's own indices do not.
  const ownWords = ({ start, end }) => [...assessment.reply].slice(start, end).join("");
  return make(
    "li",
    make("p", make("b", mark.reviewer ?? "A reviewer with no name"), ` ${deed(mark)} · `, make("span.hint", when(mark.marked_at))),
    wrong.map((claim) => make("p.text", `Wrong: “${ownWords(claim)}”`)),
    mark.correct && mark.claims && !mark.partial && !wrong.length && make("p", "No claim is wrong."),
    mark.note && make("p.text", make("i", mark.note)),
  );
}

function deed({ correct, note, claims, settles }) {
  if (correct === null) return note || claims ? "gave no verdict" : "withdrew their mark";
  return `${settles ? "settled it as" : "marked it"} ${correct ? "right" : "wrong"}`;
}
