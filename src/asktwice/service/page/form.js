// What was typed and uploaded. It is kept for this tab, through a reload.

import { json } from "./api.js";
import { button, byId, fill, make } from "./dom.js";
import { EXAMPLE } from "./example.js";
import { readOptions } from "./options.js";

const STORED = "asktwice-input";
const TEXTS = ["question", "options", "reply", "source"];
// A file has a `name`, and once it is read `passages` or an `error`. A source is old once it has been in a
// check, and `pasted` is what has since been pasted into an old one.
const EMPTY = { question: "", options: "", reply: "", source: "", kind: "open", files: [], sourceIsOld: false, pasted: "", omissions: false };
const LARGEST_FILE = 10 * 2 ** 20;
const SHORTEST_NOTE = 40;

const form = byId("ask-form");
const uploads = new Map();
let input = { ...EMPTY, ...JSON.parse(sessionStorage.getItem(STORED)) };
let cleared = null;
let hasReference;
let onChange;

/** The input cannot be checked as it is. `control` is where to mend it. */
export class NotReady extends Error {
  constructor(message, control) {
    super(message);
    this.control = control;
  }
}

export function startForm(service, changed) {
  [hasReference, onChange] = [service.has_sources, changed];
  form.addEventListener("input", ({ target }) => {
    if (target.id === "upload") addFiles(target.files);
    else change({ [target.id || target.name]: target.type === "checkbox" ? target.checked : target.value });
  });
  byId("source").addEventListener("beforeinput", ({ target, data }) => {
    // A corrected word leaves a note the same note. Writing over most of it, or pasting another beside it, does not.
    if (2 * (target.selectionEnd - target.selectionStart) >= target.value.trim().length) input.sourceIsOld = false;
    else if (input.sourceIsOld && data?.length >= SHORTEST_NOTE) input.pasted += `${data}\n`;
  });
  form.addEventListener("dragover", (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
  form.addEventListener("drop", (event) => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault();
    if (!byId("fields").disabled) addFiles(event.dataTransfer.files);
  });
  // These take each other's place, so the second click of a double click would undo the first.
  const onClick = (id, act) => byId(id).addEventListener("click", ({ detail }) => detail < 2 && act());
  onClick("example", () => change({ ...EMPTY, ...EXAMPLE }, "submit"));
  onClick("restore", () => change(cleared, "submit"));
  onClick("clear", () => {
    cleared = input;
    change(EMPTY, "reply");
  });
  onClick("keep-old", () => change(markedOld(false), "submit"));
  onClick("drop-old", () => {
    const files = input.files.filter((file) => !file.old);
    change({ files, source: input.sourceIsOld ? input.pasted : input.source, sourceIsOld: false, pasted: "" }, "submit");
  });
  show();
}

/** The request for `/v1/assess/events`, once every upload has been read. */
export async function readyInput(onWait) {
  const pending = input.files.filter((file) => uploads.has(file));
  if (pending.length) onWait(`reading ${namesOf(pending)}`);
  await Promise.all(pending.map((file) => uploads.get(file)));
  const refused = input.files.filter((file) => !file.passages);
  if (refused.length) {
    const message = `${namesOf(refused)} could not be read. Remove ${refused.length > 1 ? "them" : "it"} to check without.`;
    throw new NotReady(message, "#files .problem button");
  }
  if (mixedSources()) throw new NotReady("Say first whether the earlier sources still belong.", "#same-case");
  if (!input.reply.trim() && !input.question.trim()) throw new NotReady("Paste a summary or an answer, or ask a question.", "#reply");
  if (!input.question.trim() && !input.source.trim() && !input.files.length && !hasReference) {
    throw new NotReady("Add the source to hold it against. With no source, give the question that it answers.", "#source");
  }
  const pasted = input.source.trim() && { name: "Pasted source", text: input.source };
  const documents = [pasted && [pasted], ...input.files.map((file) => file.passages)].filter(Boolean);
  const context = documents.flatMap((passages, n) => passages.map((each) => ({ ...each, citation: `${n + 1}` })));
  const row = { question: input.question, kind: kind(), reply: input.reply.trim() || null, context: context.length ? context : null };
  try {
    if (row.kind === "choice") Object.assign(row, readOptions(input.options));
  } catch (error) {
    throw new NotReady(error.message, "#options");
  }
  input = { ...input, ...markedOld(true) };
  show();
  return { row, omissions: context.length > 0 && input.omissions };
}

const kind = () => (input.question.trim() ? input.kind : "open");
const namesOf = (files) => files.map((file) => file.name).join(", ");

function markedOld(old) {
  for (const file of input.files) file.old = old;
  return { sourceIsOld: old && Boolean(input.source.trim()), pasted: "" };
}

/** One patient's note must never join another's unasked. Gives the names of the old and the new sources. */
function mixedSources() {
  const pasted = input.source.trim() ? [{ name: "the pasted source", old: input.sourceIsOld }] : [];
  if (input.sourceIsOld && input.pasted) pasted.push({ name: "more text", old: false });
  const all = [...pasted, ...input.files.filter((file) => !file.error)];
  const [old, fresh] = [all.filter((each) => each.old), all.filter((each) => !each.old)];
  return old.length && fresh.length ? [namesOf(old), namesOf(fresh)] : null;
}

function change(fields, focused) {
  input = { ...input, ...fields };
  if (fields !== EMPTY) cleared = null;
  show();
  onChange();
  if (focused) byId(focused).focus();
}

function show() {
  for (const id of TEXTS) if (byId(id).value !== input[id]) byId(id).value = input[id];
  form.elements.kind.value = input.kind;
  byId("omissions").checked = input.omissions;
  byId("kinds").hidden = !input.question.trim();
  byId("options-field").hidden = kind() !== "choice";
  byId("submit").textContent = input.question.trim() && !input.reply.trim() ? "Ask and check" : "Check this answer";
  byId("clear").hidden = !TEXTS.some((id) => input[id]) && !input.files.length;
  byId("example").hidden = !byId("clear").hidden;
  byId("restore").hidden = !cleared;
  fill(byId("options-read"), input.options.trim() && optionsView());
  showFiles();
  const [old, fresh] = mixedSources() ?? [];
  byId("same-case").hidden = !old;
  fill(byId("same-case-text"), old && [make("b", "Is this the same patient? "), `You added ${fresh}, and the last check used ${old}.`]);
  try {
    sessionStorage.setItem(STORED, JSON.stringify(input));
  } catch {
    sessionStorage.removeItem(STORED); // It is too large to keep, and an older input must not come back.
  }
}

function optionsView() {
  try {
    const { options, numbered } = readOptions(input.options);
    const items = Object.entries(options).map(([letter, text]) => make("li.text", make("b", `${letter}.`), ` ${text}`));
    return [make("p.hint", `Read as ${items.length} options${numbered ? ", where 1 is A" : ""}:`), make("ul.options", items)];
  } catch (error) {
    return make("p.hint", error.message);
  }
}

let shownFiles;

/** Only when they change, since a screen reader reads the list out. */
function showFiles() {
  const states = input.files.map((file) => [file.name, uploads.has(file), file.error]);
  if (shownFiles?.files === input.files && shownFiles.states === `${states}`) return;
  shownFiles = { files: input.files, states: `${states}` };
  fill(byId("files"), input.files.map(fileView));
}

function fileView(file) {
  const remove = button("button.link", "Remove", () => change({ files: input.files.filter((each) => each !== file) }, "upload"));
  remove.ariaLabel = `Remove ${file.name}`;
  if (uploads.has(file)) return make("li", make("b", file.name), " is being read…", remove);
  if (!file.passages) return make("li.problem", `Not added. ${file.error ?? `${file.name}: its upload was interrupted.`}`, remove);
  return make("li", make("b", file.name), remove, file.warnings.map((warning) => make("span.warning", warning)));
}

function addFiles(chosen) {
  const files = [...chosen].map((content) => {
    const file = { name: content.name };
    uploads.set(file, upload(file, content));
    return file;
  });
  byId("upload").value = "";
  // A file that was refused gives way to its second try.
  const isRetried = (file) => file.error && files.some(({ name }) => name === file.name);
  change({ files: [...input.files.filter((file) => !isRetried(file)), ...files] });
}

async function upload(file, content) {
  try {
    const body = { name: file.name, content: await base64(content) };
    Object.assign(file, await json("v1/sources", { method: "POST", body }));
  } catch (error) {
    file.error = error.message.startsWith(file.name) ? error.message : `${file.name}: ${error.message}`;
  }
  uploads.delete(file);
  show();
}

function base64(file) {
  return new Promise((resolve, reject) => {
    if (file.size > LARGEST_FILE) throw new Error("it is over the limit of 10 MiB.");
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error("it cannot be opened."));
    reader.readAsDataURL(file);
  });
}
