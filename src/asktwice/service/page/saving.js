// Sending what a reviewer changed, and only that, so that a card on another device loses nothing.
// Each request is numbered and holds every change that is not yet saved, so they may arrive in any order.

import { json } from "./api.js";

const TYPING_PAUSE_SECONDS = 1;
const SAVE_SECONDS = 20;
// randomUUID needs HTTPS.
const CLIENT = crypto.getRandomValues(new Uint32Array(3)).join("-");
const unsaved = new Map();
let sequence = 0;

export const isUnsaved = (card) => unsaved.has(card);

/** Sends what is only typed so far, and waits until every mark is saved or has failed. */
export const allSaved = () => Promise.all([...unsaved.values()].map((saver) => saver.finish()));

export class Saver {
  #card; #review; #reviewer; #on; #changes = {}; #body; #timer; #sending;

  /** `on` has `saving()`, `saved(review)` and `failed(error)`, which hear only of the latest change. */
  constructor(card, review, reviewer, on) {
    [this.#card, this.#review, this.#reviewer, this.#on] = [card, review, reviewer, on];
  }

  save(change, { typing = false } = {}) {
    const earlier = change.withdraw ? { note: this.#changes.note } : this.#changes;
    this.#changes = { ...earlier, ...change, claims: [...(earlier.claims ?? []), ...(change.claims ?? [])] };
    const { asked_at, marks } = this.#review;
    this.#body = { ...this.#changes, reviewer: this.#reviewer, asked_at, seen: marks.length, client: CLIENT, sequence: ++sequence };
    unsaved.set(this.#card, this);
    this.#on.saving();
    clearTimeout(this.#timer);
    if (typing) this.#timer = setTimeout(() => this.send(), 1000 * TYPING_PAUSE_SECONDS);
    else this.send();
  }

  send({ keepalive = false } = {}) {
    clearTimeout(this.#timer);
    this.#timer = null;
    const body = this.#body;
    const signal = AbortSignal.timeout(1000 * SAVE_SECONDS);
    this.#sending = json(`v1/reviews/${this.#review.number}/mark`, { method: "POST", body, keepalive, signal }).then(
      (review) => {
        if (body !== this.#body) return;
        [this.#review, this.#changes] = [review, {}];
        unsaved.delete(this.#card);
        this.#on.saved(review);
      },
      (error) => body === this.#body && isUnsaved(this.#card) && this.#on.failed(error),
    );
  }

  finish() {
    if (this.#timer) this.send();
    return this.#sending;
  }

  discard() {
    unsaved.delete(this.#card);
    this.#card.remove();
  }
}

// A closing page cancels its requests, unless they are sent to be kept alive.
function sendBeforeLeaving() {
  for (const saver of unsaved.values()) saver.send({ keepalive: true });
}
addEventListener("pagehide", sendBeforeLeaving);
document.addEventListener("visibilitychange", () => document.hidden && sendBeforeLeaving());
addEventListener("beforeunload", (event) => {
  if (document.querySelector(".status.problem")) event.preventDefault();
});
