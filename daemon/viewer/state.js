/** All that the page shows follows from the fragment of its URL, which only this module touches. */

/** @typedef {import('./text.js').Span} Span */
/** @typedef {Record<string, string>} Query An empty value is left out. */

/** `label` may be repeated in a URL. Here it is one value, such as "a=1, b=2". */
const BETWEEN_LABELS = /, (?=[^=,]+=)/;
/** Tells the entries that the page adds to the browser's history from links. */
const OWN_ENTRY = 'own';

let state = readFragment();
let listener = () => {};

function readFragment() {
  const given = new URLSearchParams(location.hash.slice(1));
  if (given.has('label')) given.set('label', given.getAll('label').join(', '));
  return given;
}

/**
 * Empty if it is not set.
 * @param {string} key
 */
export function get(key) {
  return state.get(key) || '';
}

/** @param {string[]} keys @returns {Query} */
export function pick(keys) {
  return Object.fromEntries(keys.map((key) => [key, get(key)]));
}

/** @param {Query} query */
export function encode(query) {
  return String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)
    .flatMap(([key, value]) =>
      (key === 'label' ? value.split(BETWEEN_LABELS) : [value]).map((each) => [key, each]))));
}

/**
 * @param {Query} changes
 * @param {boolean} [isMinor] It replaces the present entry of the browser's history.
 */
export function update(changes, isMinor = false) {
  const fragment = encode({ ...Object.fromEntries(state), ...changes });
  if (fragment === encode(Object.fromEntries(state))) return;
  history[isMinor ? 'replaceState' : 'pushState'](OWN_ENTRY, '', `#${fragment}`);
  state = readFragment();
  listener();
}

/** Shows the page afresh, though its state is the same. */
export const refresh = () => listener();

/** @param {() => void} onChange @param {() => void} onLink In its place, for a new link. */
export function watch(onChange, onLink) {
  listener = onChange;
  state = readFragment(); // The URL may have changed while the page was loading.
  window.addEventListener('popstate', (event) => {
    state = readFragment();
    (event.state === OWN_ENTRY ? onChange : onLink)();
  });
}

/** @param {number} time */
export function timeWord(time) {
  return String(Number(time.toFixed(3)));
}

/** @param {Span} span */
export function rangeWord({ start, end }) {
  return `${timeWord(start)}..${timeWord(end)}`;
}

/**
 * Null for the spellings that only the daemon reads.
 * @param {string} word @returns {Span|null}
 */
export function parseSpan(word) {
  const found = /^(\d{9,11}(?:\.\d+)?)\.\.(\d{9,11}(?:\.\d+)?)$/.exec(word);
  const [start, end] = found ? found.slice(1).map(Number) : [0, 0];
  return start < end ? { start, end } : null;
}

/** @param {string} key */
export const getSpan = (key) => parseSpan(get(key));
