// Calls to the service. Addresses are relative, so that the page works under a proxy's prefix.

import { byId } from "./dom.js";

const UNREACHABLE = "The service cannot be reached.";
const STORED = "asktwice-key";
const form = byId("key-form");
const waiting = new Set();

/** Throws an Error whose `code` is the service's. A `background` call never asks for a key. */
export async function call(path, { body, background, ...options } = {}) {
  for (let key = sessionStorage.getItem(STORED), wasTyped = false; ; wasTyped = true) {
    const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
    const response = await fetch(path, { ...options, headers, body: JSON.stringify(body) }).catch(() => {
      throw new Error(UNREACHABLE);
    });
    if (wasTyped && response.status !== 401) sessionStorage.setItem(STORED, key);
    if (response.ok) return response;
    const { message, code } = (await response.json().catch(() => null))?.error ?? {};
    if (response.status !== 401 || background) {
      throw Object.assign(new Error(message ?? `The service answered with status ${response.status}.`), { code });
    }
    key = await askForKey({ forReviews: code === "invalid_review_key", wasRefused: wasTyped, signal: options.signal });
  }
}

export const json = async (path, options) => (await call(path, options)).json();

/** The data of each server-sent event. EventSource cannot send a body or a key. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  const read = () => reader.read().catch(() => Promise.reject(new Error(UNREACHABLE)));
  let rest = "";
  for (let part = await read(); !part.done; part = await read()) {
    const whole = (rest + part.value).split("\n\n");
    rest = whole.pop();
    yield* whole.map((event) => JSON.parse(event.slice("data: ".length)));
  }
}

/** All the calls that wait for a key share one form. */
function askForKey({ forReviews, wasRefused, signal }) {
  signal?.throwIfAborted();
  byId("key-label").textContent = forReviews ? "The queue needs the reviewers' key" : "This service needs its key";
  byId("key-refused").textContent = wasRefused ? "That key was refused. Try again." : "";
  form.hidden = false;
  byId("key").focus();
  return new Promise((resolve, reject) => {
    waiting.add(resolve);
    signal?.addEventListener("abort", () => {
      if (waiting.delete(resolve) && !waiting.size) close();
      reject(signal.reason);
    });
  });
}

function close() {
  form.reset();
  form.hidden = true;
  waiting.clear();
}

form.addEventListener("submit", (event) => {
  event.preventDefault();
  for (const resolve of waiting) resolve(byId("key").value.trim());
  close();
});
