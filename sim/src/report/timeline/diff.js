// What a write changed, as YAML with a sign before each line.

const MOST_DIFF_LINES = 2000;

const isMap = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isBranch = (value) => typeof value === "object" && value !== null && Object.keys(value).length > 0;
/** Users choose keys, so `constructor` and `__proto__` must be keys like any other. */
const own = (value, key) => (Object.hasOwn(value, key) ? value[key] : undefined);

function mergePatched(value, patch) {
  if (!isMap(patch)) return patch;
  const merged = new Map(isMap(value) ? Object.entries(value) : []);
  for (const [key, change] of Object.entries(patch)) {
    if (change === null) merged.delete(key);
    else merged.set(key, mergePatched(merged.get(key), change));
  }
  return Object.fromEntries(merged);
}

/** The object before and after a write, rebuilt from the writes up to it. */
function versionsAround(run, write) {
  let before, after;
  for (const { event, object, patch, entry, before: first } of run.histories.get(write.id)) {
    before = first ?? after;
    after = event === "DELETED" ? undefined : (object ?? mergePatched(before, patch));
    if (entry === write.entry) return [before, after];
  }
}

function scalar(value) {
  const isPlain = typeof value === "string" && /^[a-z][\w./-]*$/i.test(value) && !/^(true|false|null)$/i.test(value);
  return isPlain ? value : JSON.stringify(value);
}

/** Adds the lines of one field, or of an item if `key` is not set. */
function compare(lines, key, before, after, depth, shownWhole) {
  const isSame = JSON.stringify(before) === JSON.stringify(after);
  if (isSame && !shownWhole) return;
  const areAlike = isBranch(before) && isBranch(after) && Array.isArray(before) === Array.isArray(after);
  if (!isSame && !areAlike && before !== undefined && after !== undefined) {
    compare(lines, key, before, undefined, depth, shownWhole);
    return compare(lines, key, undefined, after, depth, shownWhole);
  }
  const sign = before === undefined ? "+" : after === undefined ? "−" : " ";
  const [value, label] = [after === undefined ? before : after, key === undefined ? "-" : `${scalar(key)}:`];
  lines.push({ sign, depth, text: isBranch(value) ? label : `${label} ${scalar(value)}` });
  if (!isBranch(value)) return;
  const start = lines.length;
  // An item has no name, so it is known by the rest of its fields.
  compareFields(lines, before ?? {}, after ?? {}, depth + 1, shownWhole || key === undefined, Array.isArray(value));
  if (key === undefined) {
    const { sign, text } = lines[start];
    lines.splice(start - 1, 2, { sign, depth, text: `- ${text}` });
  }
}

function compareFields(lines, before, after, depth, shownWhole, areItems) {
  const keys = [...new Set([...Object.keys(before), ...Object.keys(after)])];
  for (const key of areItems ? keys : keys.sort()) {
    compare(lines, areItems ? undefined : key, own(before, key), own(after, key), depth, shownWhole);
  }
}

function diffOf(run, write, shownWhole) {
  const [before = {}, after = {}] = versionsAround(run, write);
  const lines = [];
  compareFields(lines, before, after, 0, shownWhole, false);
  const shown = lines.slice(0, MOST_DIFF_LINES).map(({ sign, depth, text }) => {
    const selector = { "+": "div.added", "−": "div.removed" }[sign] ?? "div";
    const line = element(selector, element("i", sign), element("span", text));
    line.style.setProperty("--depth", depth);
    return line;
  });
  const rest = lines.length - shown.length;
  return element("div.diff", shown, rest > 0 && element("p.faint", `and ${counted(rest, "more line")}`));
}
