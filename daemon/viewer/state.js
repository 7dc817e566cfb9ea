/** All that the page shows follows from the fragment of its URL, which only this module touches. */

/** @typedef {import('./text.js').Span} Span */
/** @typedef {Record<string, string>} Query An empty value is left out. */

let state = new URLSearchParams(location.hash.slice(1));
let listener = () => {};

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
  return String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
}

/**
 * @param {Query} changes
 * @param {boolean} [isMinor] It replaces the present entry of the browser's history.
 */
export function update(changes, isMinor = false) {
  const fragment = encode({ ...Object.fromEntries(state), ...changes });
  if (fragment === String(state)) return;
  state = new URLSearchParams(fragment);
  history[isMinor ? 'replaceState' : 'pushState'](null, '', `#${fragment}`);
  listener();
}

/** Shows the page afresh, though its state is the same. */
export const refresh = () => listener();

/** @param {() => void} onChange */
export function watch(onChange) {
  listener = onChange;
  window.addEventListener('popstate', () => {
    state = new URLSearchParams(location.hash.slice(1));
    listener();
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
 * @param {string} key @returns {Span|null}
 */
export function getSpan(key) {
  const found = /^(\d{9,11}(?:\.\d+)?)\.\.(\d{9,11}(?:\.\d+)?)$/.exec(get(key));
  return found && { start: Number(found[1]), end: Number(found[2]) };
}
