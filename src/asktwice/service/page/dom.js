// The one way that text reaches the page: as text nodes, never as markup.

// These reorder what follows them on screen, and could turn 15 mg into 51 mg.
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

export const byId = (id) => document.getElementById(id);

/** `make("p.hint", "text", node)`. Children that are null, false or empty are left out. */
export function make(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const child of children.flat().filter(Boolean)) {
    element.append(child instanceof Node ? child : plain(child));
  }
  return element;
}

export function fold(title, ...children) {
  return make("details.fold", make("summary", title), ...children);
}

export function showProblem(message) {
  byId("problem").textContent = plain(message);
  if (message) byId("problem").scrollIntoView({ block: "nearest" });
}

export const sentence = (text) => text.charAt(0).toUpperCase() + text.slice(1);

function plain(text) {
  return String(text).replace(REORDERING, (mark) => `\\u${mark.charCodeAt(0).toString(16)}`);
}
