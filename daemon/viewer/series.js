/** The colours of groups and of threads' states, which are the same in every chart. */
import { button, make, swatch } from './dom.js';
import { narrowing } from './filters.js';
import { update } from './state.js';
import { themed } from './theme.js';

export const CPU_SERIES = 6;
export const MEMORY_SERIES = 3;

/** @type {Map<string, number>} A group keeps its colour while it stays among the largest. */
let slots = new Map();

/** @param {string[]} names */
export function assignColors(names) {
  const kept = new Map([...slots].filter(([name]) => names.includes(name)));
  for (const name of names) {
    const taken = [...kept.values()];
    if (!kept.has(name)) kept.set(name, names.findIndex((_, slot) => !taken.includes(slot)));
  }
  slots = kept;
}

/** @param {string} name */
export function groupColor(name) {
  return themed('series').split(' ')[slots.get(name) ?? -1] || themed('others');
}

/** @param {string} state */
export function stateColor(state) {
  return themed(`state-${state}`) || themed('others');
}

/** @param {import('./timeline.js').Usage[]} usages */
export function groupLegend(usages) {
  const names = new Set(usages.flatMap(({ top }) => top.map(({ name }) => name)));
  const hasOthers = usages.some(({ type, top }) =>
    top.length === (type === 'rss' ? MEMORY_SERIES : CPU_SERIES));
  const entries = [...names].map((name) => {
    const only = narrowing(name);
    if (!only) return make('span', '', swatch(groupColor(name)), name);
    const entry = button('plain', () => update(only), swatch(groupColor(name)), name);
    entry.title = `Show only ${name}`;
    return entry;
  });
  return [...entries, hasOthers && make('span', '', swatch(themed('others')), 'others')];
}
