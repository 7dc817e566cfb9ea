/** The bar above the profile: which samples it shows, and the controls that choose others. */
import { duration } from './amounts.js';
import { button, chip, closeButton, element, fill, input, make, press } from './dom.js';
import { describeSelector } from './filters.js';
import { host, showsFiles } from './host.js';
import { get, update } from './state.js';
import { fileNumber, isApplied, narrowedTo, showsHistory } from './source.js';
import { spanText } from './text.js';
import { chosenKey, lengthOf } from './window.js';

/** @type {unknown[]} What the chips were made from. */
let sources = [];

/** @param {import('./stacks.js').Side} side */
function describeRange({ range }) {
  return range ? `${spanText(range)} · ${duration(lengthOf(range))}` : '';
}

/** @param {string} label @param {import('./state.js').Query} changes */
const closer = (label, changes) => closeButton(label, () => update(changes));

/** @param {string} side @param {string} label @param {string} text */
function sideChip(side, label, text) {
  const made = button('plain side', () => update({ compare: side }, true), chip(side, label, text));
  made.title = 'Let the next drag set this range';
  made.dataset.sets = side === 'before' ? 'before' : 'range';
  return made;
}

/** @param {import('./stacks.js').Profile} profile */
function rangeChips(profile) {
  const range = describeRange(profile);
  if (showsFiles()) return [range && chip('', '', range)];
  if (profile.before) {
    return [sideChip('before', 'Before', describeRange(profile.before)),
      sideChip('after', 'After', range),
      button('', () => update({ before: get('range'), range: get('before') }), 'Swap')];
  }
  if (get('capture')) {
    return [chip('after', 'Capture', range, closer('Back to the history', { capture: '' }))];
  }
  if (get('range')) {
    return [chip('after', '', range, closer('Clear the selection', { range: '', only: '' }))];
  }
  return [chip(get('before') ? 'before' : '', get('before') && 'Before', range)];
}

/** @param {import('./stacks.js').Profile|null} profile */
export function showSource(profile) {
  const only = describeSelector(Object.fromEntries(
    Object.entries(narrowedTo()).filter(([key, value]) => isApplied(key, value))));
  const wanted = [profile, only, get('range'), get('before')];
  if (wanted.every((source, i) => source === sources[i])) return;
  sources = wanted;
  fill(element('source'), ...profile ? rangeChips(profile) : [],
    only && chip('only', 'Only', only, closer('Show all again', { only: '' })));
}

export function showSourceControls() {
  for (const side of element('source').querySelectorAll('button')) {
    if (side.dataset.sets) press(side, side.dataset.sets === chosenKey());
  }
  element('type').hidden = !showsHistory();
  element('title').hidden = showsHistory();
  input('type').value = get('type');
  input('file').value = fileNumber();
  input('base').value = get('base');
}

export function startSourceControls() {
  /** @param {string} prefix */
  const options = (prefix) => host.saved.map((name, i) =>
    Object.assign(make('option', '', prefix + name), { value: String(i + 1) }));
  element('file').append(...options(''));
  element('base').append(...options('against '));
  element('file').hidden = !showsFiles();
  element('base').hidden = host.saved.length < 2;
  for (const key of ['type', 'file', 'base']) {
    element(key).addEventListener('change', () => update({ [key]: input(key).value, zoom: '' }));
  }
}
