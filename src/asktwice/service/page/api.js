// Calls to the service. Addresses are relative, so that the page works under a proxy's prefix.

import { byId } from "./dom.js";

const KEY = "asktwice-key";

export async function call(path, { method = "GET", body, signal } = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = { "content-type": "application/json", ...(key && { authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { method, headers, signal, body: JSON.stringify(body) }).catch((error) => {
    throw signal?.aborted ? error : new Error("The service cannot be reached. Is it still running?");
  });
  if (response.status === 401) {
    await askForKey(Boolean(key));
    return call(path, { method, body, signal });
  }
  if (!response.ok) {
    const refusal = await response.json().catch(() => null);
    throw new Error(refusal?.error?.message ?? `The service answered with status ${response.status}.`);
  }
  return response;
}

export const json = async (path, options) => (await call(path, options)).json();

/** The data of each server-sent event. EventSource cannot send a body or a key. */
export async function* events(response) {
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part = await reader.read(); !part.done; part = await reader.read()) {
    const whole = (rest + part.value).split("\n\n");
    rest = whole.pop();
    yield* whole.map((event) => JSON.parse(event.slice("data: ".length)));
  }
}

function askForKey(wasWrong) {
  const form = byId("key-form");
  if (wasWrong) byId("key-hint").textContent = "The service did not take that key. Try again.";
  form.hidden = false;
  byId("key").focus();
  return new Promise((resolve) => {
    const take = (event) => {
      event.preventDefault();
      sessionStorage.setItem(KEY, byId("key").value.trim());
      form.hidden = true;
      resolve();
    };
    form.addEventListener("submit", take, { once: true });
  });
}
