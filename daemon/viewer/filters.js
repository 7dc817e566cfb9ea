/** The filters: chips that show them, and a dialog that edits them. The daemon applies them. */
import { chip, closeButton, dialog, element, fill, make, onClick } from './dom.js';
import { encode, get, pick, update } from './state.js';
import { exactly } from './text.js';

/** @typedef {{key: string, label: string, example?: string}} Field Without an example, a flag. */

/** @type {Field[]} */
const SELECTORS = [
  { key: 'comm', label: 'Process name', example: 'a regex: nginx|postgres' },
  { key: 'pid', label: 'Process ids', example: '1234,1240' },
  { key: 'unit', label: 'Unit', example: 'api.service' },
  { key: 'container', label: 'Container', example: 'its name, or the start of its id' },
  { key: 'pod', label: 'Pod', example: 'its name, or the start of its uid' },
  { key: 'namespace', label: 'Namespace', example: 'of Kubernetes' },
  { key: 'cgroup', label: 'Cgroup', example: '/system.slice' },
  { key: 'service', label: 'Service', example: 'checkout' },
  { key: 'label', label: 'Label', example: 'tenant=a, route=/cart' },
  { key: 'trace', label: 'Trace id', example: 'in hex' },
  { key: 'thread', label: 'Thread name', example: 'a regex: ^worker' },
  { key: 'tid', label: 'Thread ids', example: '1235' },
  { key: 'cpu', label: 'CPUs', example: '0,4-7' },
  { key: 'children', label: 'With child processes' },
];

/** @type {Field[]} */
const PROFILE_FIELDS = [
  { key: 'state', label: 'States', example: 'disk,lock or !idle' },
  { key: 'min-block', label: 'Shortest wait', example: '5ms' },
  { key: 'by', label: 'Roots', example: 'label:tenant, state, file' },
];

/** @type {Field[]} */
const STACK_FILTERS = [
  { key: 'focus', label: 'Focus', example: 'keep only stacks that match' },
  { key: 'ignore', label: 'Ignore', example: 'drop stacks that match' },
  { key: 'hide', label: 'Hide', example: 'take out frames that match' },
  { key: 'show-from', label: 'Show from', example: 'start at the first match' },
  { key: 'user-only', label: 'User frames only' },
  { key: 'kernel-only', label: 'Kernel frames only' },
  { key: 'inline', label: 'With inlined functions' },
];

const FIELDS = [...SELECTORS, ...PROFILE_FIELDS, ...STACK_FILTERS];
const box = dialog('filter-dialog');
const form = /** @type {HTMLFormElement} */ (box.firstElementChild);

let shown = '';

export const selector = () => pick(SELECTORS.map(({ key }) => key));
export const stackFilters = () => pick(STACK_FILTERS.map(({ key }) => key));

/**
 * The selector for one root frame or one series of the timeline; null if there is none.
 * @param {string} name @returns {import('./state.js').Query|null}
 */
export function narrowing(name) {
  const key = get('by') || 'comm';
  if (/^label:[^,]+$/.test(key) && !name.startsWith('[no ')) {
    return { label: `${key.slice('label:'.length)}=${name}` };
  }
  if (!(key in selector()) || name.startsWith('[no ')) return null;
  if (key === 'comm' || key === 'thread') return { [key]: exactly(name) };
  return { [key]: /^(pid|tid|cpu)$/.test(key) ? name.replace(/^.*\D/, '') : name };
}

/**
 * "comm nginx, unit api"; empty without a selector.
 * @param {import('./state.js').Query} query
 */
export function describeSelector(query) {
  return Object.entries(query).filter(([, value]) => value)
    .map(([key, value]) => key === 'children' ? 'with children' : `${key} ${value}`).join(', ');
}

/**
 * Which samples a question asks for, in words.
 * @param {import('./state.js').Query} query
 */
export function describeAsked(query) {
  const keys = [...Object.keys(selector()), 'state', 'min-block'];
  return describeSelector(Object.fromEntries(keys.map((key) => [key, query[key]])));
}

/**
 * What the dialog calls the filter; empty if there is no such filter.
 * @param {string} key
 */
export const labelOf = (key) => FIELDS.find((field) => field.key === key)?.label || '';

/** @param {Field} field @param {boolean} isIdle */
function makeChip({ key, label, example }, isIdle) {
  const made = chip(isIdle ? 'idle' : '', label, example ? get(key) : '',
    closeButton(`Remove the filter: ${label}`, () => update({ [key]: '' })));
  if (isIdle) made.title = 'This filter does not apply to the profile on show';
  return made;
}

/** @param {(key: string, value: string) => boolean} isApplied To the profile. */
export function showFilters(isApplied) {
  // The roots have a menu of their own.
  const given = FIELDS.filter(({ key }) => get(key) && key !== 'by');
  // A selector always narrows the timeline.
  const idle = given.map(({ key }) => !(key in selector()) && !isApplied(key, get(key)));
  const wanted = `${encode(pick(given.map(({ key }) => key)))} ${idle}`;
  if (wanted === shown) return;
  shown = wanted;
  fill(element('chips'), ...given.map((field, i) => makeChip(field, idle[i])));
}

export function editFilters() {
  for (const { key, example } of FIELDS) {
    const control = /** @type {HTMLInputElement} */ (form.elements.namedItem(key));
    if (example) control.value = get(key);
    else control.checked = Boolean(get(key));
  }
  box.showModal();
}

/** @param {Field} field */
function makeField({ key, label, example }) {
  const control = Object.assign(make('input', ''), example
    ? { name: key, placeholder: example, spellcheck: false, autocapitalize: 'off' }
    : { name: key, type: 'checkbox', value: 'true' });
  return example ? make('label', '', label, control) : make('label', 'check', control, label);
}

export function startFilters() {
  fill(element('selector-fields'), ...SELECTORS.map(makeField));
  fill(element('profile-fields'), ...PROFILE_FIELDS.map(makeField));
  fill(element('stack-fields'), ...STACK_FILTERS.map(makeField));
  onClick('open-filters', editFilters);
  form.addEventListener('submit', () => {
    const data = new FormData(form);
    update(Object.fromEntries(FIELDS.map(({ key }) => [key, String(data.get(key) || '').trim()])));
  });
}
