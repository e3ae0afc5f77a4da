// Reading a question's options as people type and paste them.

const LETTERS = [..."ABCDEFGHIJKLMNOPQRSTUVWXYZ"];
const SERIES = [LETTERS, LETTERS.map((_, place) => `${place + 1}`), "I II III IV V VI VII VIII IX X".split(" ")];
// A label is the first group that matched. "1.5 mg", "1:1000" and "1 - 2 mg" are amounts, and "i.v." is a word.
const MARKED = String.raw`[([]?(?:([a-z]|[ivx]+)(?:\.?[)\]）]|[.:．、](?![a-z]\.))|(\d\d?)(?:\.?[)\]）]|[.:．、](?!\d)))`;
const BARE = String.raw`([a-z]|\d\d?|[ivx]+)(?:\t| [-–—] (?!\d))|([a-z]|\d\d?|[ivx]+)[ \t]*$`;
const LABEL = new RegExp(String.raw`^[ \t]*(?:[-*•◦○●☐] *)?(?:${MARKED}|${BARE})|(?<=[ \t,;])${MARKED}`, "gim");
const BULLET = /^(?:[-*–] |[•◦○●☐])\s*/;
const TITLE = /^\s*(?:answers?|options|choices)\b[^\n:]*:/i;

/** `options` is an object from letter to text. Throws an Error for what could be read in two ways. */
export function readOptions(typed) {
  const text = typed.replace(/\r\n?|\u2028/g, "\n").replace(/\u00a0/g, " ").replace(TITLE, "").trim();
  const lines = text.split("\n").map(tidy).filter(Boolean);
  // Blood groups, stages and plain numbers are options, though each could be a label.
  const areBareValues = /^[\d\s]+$/.test(text) || lines.slice(0, 2).every((line) => /^(?:[a-z]|[ivx]+)$/i.test(line));
  const labels = areBareValues ? [] : [...text.matchAll(LABEL)].map((found) => labelAt(text, found));
  for (const series of SERIES) {
    const chosen = optionLabels(labels.map((label) => ({ ...label, place: series.indexOf(label.name) })));
    if (!chosen) continue;
    const textOf = (label, n) => tidy(text.slice(label.end, chosen[n + 1]?.start)).replace(/\s*[,;]$/, "");
    return checked(chosen.map((label, n) => [LETTERS[label.place], textOf(label, n)]), series !== LETTERS);
  }
  const items = BULLET.test(text) ? lines.join("\n").split(/\n(?=[-*–] |[•◦○●☐])/) : lines;
  if (items.length > LETTERS.length) throw new Error(`There are ${items.length} options, and the limit is 26.`);
  return checked(items.map((item, n) => [LETTERS[n], tidy(item.replace(BULLET, ""))]), false);
}

/** Within a line, "C. difficile" and "hepatitis B." look like labels. A gap, a capital or a figure makes one `clear`. */
function labelAt(text, found) {
  const [start, end] = [found.index, found.index + found[0].length];
  const before = text.slice(Math.max(0, start - 2), start);
  const [next] = text.slice(end, end + 40).replace(/^[ \t]+/, "");
  const opensLine = !start || before.endsWith("\n");
  return {
    name: found.slice(1).find(Boolean).toUpperCase(),
    start,
    end,
    opensLine,
    possible: opensLine || /\S/.test(next ?? ""),
    clear: opensLine || /\t|  |[,;] /.test(before) || !/\p{Ll}/u.test(next),
  };
}

/** Those that begin an option, in the text's order, or null. Two columns are typed A C, B D. */
function optionLabels(all) {
  const labels = all.filter(({ place, possible }) => place >= 0 && possible);
  if (labels[0]?.place !== 0 || labels[0].start > 0) return null;
  const chosen = [labels[0]];
  for (let place = 1; place < LETTERS.length; place++) {
    const same = labels.filter((label) => label.place === place);
    const label = same.find(({ opensLine }) => opensLine) ?? same.find(({ clear }) => clear) ?? same.at(-1);
    if (!label) continue;
    const isNext = place === chosen.at(-1).place + 1 && (label.clear || !chosen[1]?.clear);
    // A letter may be left out, but one that is also out of order is part of a name.
    const skips = chosen.length > 1 && label.opensLine && chosen.every(({ start }) => start < label.start);
    if (isNext || skips) chosen.push(label);
  }
  if (chosen.length < 2) return null;
  const isRepeat = (label) => label.opensLine && !chosen.includes(label) && chosen.some(({ place }) => place === label.place);
  const twice = labels.find(isRepeat);
  if (twice) throw new Error(`Two options are labelled ${twice.name}. Give each its own label.`);
  return chosen.sort((one, other) => one.start - other.start);
}

function checked(pairs, numbered) {
  if (pairs.length < 2) throw new Error("Give at least two options: lettered, numbered, or one a line.");
  const empty = pairs.find(([, text]) => !text);
  if (empty) throw new Error(`Option ${numbered ? LETTERS.indexOf(empty[0]) + 1 : empty[0]} has no text.`);
  return { options: Object.fromEntries(pairs.sort()), numbered };
}

const tidy = (text) => text.replace(/\s+/g, " ").trim();
