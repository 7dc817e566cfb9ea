/** Whose samples the lower panel shows: a range of the history, a capture, or a saved profile. */
import { selector, stackFilters } from './filters.js';
import { host, showsFiles } from './host.js';
import { encode, get, pick, rangeWord } from './state.js';
import { exactly } from './text.js';
import { shownWindow } from './window.js';

/**
 * @typedef {import('./api.js').Question} Question
 * @typedef {import('./state.js').Query} Query
 * @typedef {{kind?: string, state?: string, event?: string, function?: string, pid?: number,
 *   comm?: string, unit?: string, container?: string, namespace?: string, service?: string}} Lead
 *   A finding, a stall or an event.
 */

/** The history has no such type: the page makes it of the stacks of crash events. */
export const CRASHES = 'crash';
export const WAITING_TYPES = ['offcpu', 'wall', 'lock'];
const NARROWING_KEYS = ['pid', 'tid', 'comm', 'unit', 'container', 'namespace', 'service', 'state'];

export const showsHistory = () => !showsFiles() && !get('capture');
export const showsCrashes = () => showsHistory() && get('type') === CRASHES;
export const fileNumber = () => get('file') || '1';

/** @param {string} id */
export const capturePath = (id) => `v1/captures/${id.replace(/\W/g, '')}`;

/**
 * The selectors in `only`. Unlike the filters, they leave the timeline and the findings alone.
 * @returns {Query}
 */
export function narrowedTo() {
  return Object.fromEntries([...new URLSearchParams(get('only'))]
    .filter(([key]) => NARROWING_KEYS.includes(key)));
}

/**
 * The state that shows its flame graph.
 * @param {Lead} lead @returns {Query}
 */
export function stateFor(lead) {
  const { kind, state, event, pid, comm = '', unit = '', container = '' } = lead;
  const { namespace = '', service = '' } = lead;
  const waited = state && state !== 'running' ? state : '';
  const isMemory = kind === 'memory' || event === 'oom_kill';
  /** @type {Query} */
  const whose = pid ? { pid: String(pid) }
    : { comm: exactly(comm), unit, container, namespace, service };
  return {
    type: waited ? 'offcpu' : isMemory ? 'rss' : event === 'crash' ? CRASHES : '',
    only: encode({ ...whose, state: waited }),
    function: lead.function || '', kind: '', zoom: '', tab: '', capture: '',
  };
}

/**
 * A question about one set of samples: in a comparison, those of After.
 * @param {'profile'|'doctor'} route @param {Query} [more] @returns {Question}
 */
export function aboutSamples(route, more = {}) {
  const { state = get('state'), ...only } = narrowedTo();
  const whose = { ...selector(), ...only };
  const waits = { state, 'min-block': get('min-block') };
  if (showsFiles()) {
    const query = { file: fileNumber(), ...whose, ...waits, ...more };
    return { path: `v1/saved/${route}`, query };
  }
  if (get('capture')) {
    return { path: `${capturePath(get('capture'))}/${route}`, query: { ...whose, ...more } };
  }
  const range = get('range') || get('before') || rangeWord(shownWindow());
  const type = showsCrashes() ? '' : get('type');
  return {
    path: `v1/${route}`,
    query: { range, type, ...whose, ...WAITING_TYPES.includes(type) ? waits : {}, ...more },
  };
}

/**
 * What turns a question about After into one about Before. Null outside a comparison.
 * @returns {Query|null}
 */
export function otherSide() {
  if (showsFiles()) return get('base') ? { file: get('base') } : null;
  const hasTwo = showsHistory() && !showsCrashes() && get('before') && get('range');
  return hasTwo ? { range: get('before') } : null;
}

/** @returns {Question} */
export function aboutStacks() {
  const { path, query } = aboutSamples('profile');
  if (showsCrashes()) return { path: 'v1/events', query: { ...query, kind: 'crash' } };
  Object.assign(query, stackFilters(), pick(['by', 'reverse']),
    { format: 'json', 'front-coded': '1', 'own-frames': '1' });
  if (!otherSide()) return { path, query };
  if (showsFiles()) return { path, query: { ...query, base: get('base') } };
  const sides = { range: '', before: get('before'), after: get('range') };
  return { path: 'v1/diff', query: { ...query, ...sides } };
}

/** @returns {Question} */
export function aboutLanes() {
  // The history samples idle threads too sparsely to draw them.
  const states = showsHistory() ? { type: 'wall', state: get('state') || '!idle' } : null;
  return aboutSamples('profile', { ...stackFilters(), ...states, format: 'trace', lanes: '1' });
}

/**
 * Whether the view on show is asked for with this filter. Not all samples can take every one.
 * @param {string} key @param {string} value
 */
export function isApplied(key, value) {
  const showsLanes = get('tab') === 'threads' && !otherSide();
  return (showsLanes ? aboutLanes() : aboutStacks()).query[key] === value;
}

/** The host, or the file. */
export function sourceName() {
  return showsFiles() ? host.saved[Number(fileNumber()) - 1] || '' : host.hostname;
}
