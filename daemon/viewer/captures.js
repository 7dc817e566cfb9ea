/**
 * The captures that this tab has started or opened, whatever it shows at the moment. The list is
 * the tab's own, since a capture's id is the key to it and the daemon tells it to nobody else.
 */
import { counted } from './amounts.js';
import { ask, askJson, Refusal } from './api.js';
import { button, dialog, element, fill, make, onClick, say } from './dom.js';
import { reasonOf } from './failures.js';
import { get, refresh, update } from './state.js';
import { capturePath } from './source.js';
import { clock } from './text.js';

/**
 * @typedef {{type: string, done: boolean, started: number, seconds: number,
 *   elapsed_seconds: number, samples: number}} Progress
 * @typedef {{id: string, scope: string, progress: Progress|null, isGone: boolean, trouble: string,
 *   askedAt: number, pending: AbortController|null}} Capture
 */

const STORAGE_KEY = 'ember-captures';
const RUNNING_MILLISECONDS = 400;
/** Of too many finished captures, the daemon drops the one that was asked after longest ago. */
const SHOWN_MILLISECONDS = 2000;
const LISTED_MILLISECONDS = 60000;
const TIMEOUT_MILLISECONDS = 30000;

/** @type {Map<string, Capture>} */
const captures = new Map();
/** @type {Map<string, HTMLElement>} A row lasts, so that a click on its button is not lost. */
const banners = new Map();

/** @param {Capture} capture */
const isPending = ({ progress, isGone }) => !isGone && !(progress && progress.done);

function store() {
  const kept = [...captures.values()].filter(({ isGone }) => !isGone);
  try {
    sessionStorage.setItem(STORAGE_KEY, JSON.stringify(kept.map(({ id, scope }) => [id, scope])));
  } catch (blocked) {
    // The list then lasts until the page is reloaded.
  }
}

/** @returns {[string, string][]} */
function stored() {
  try {
    return JSON.parse(sessionStorage.getItem(STORAGE_KEY) || '[]');
  } catch (blocked) {
    return [];
  }
}

/** @param {Capture} capture */
function describeProgress({ progress, isGone, trouble }) {
  if (isGone) return 'expired';
  if (!progress) return trouble || 'asking the daemon…';
  const { done, seconds, elapsed_seconds: elapsed, samples } = progress;
  const time = done ? `finished after ${Math.round(seconds)} s`
    : `${Math.floor(elapsed)} of ${Math.round(seconds)} s`;
  // Some types, such as inuse, hand over their samples only at the end.
  return [time, (done || samples > 0) && counted(samples, 'sample'), trouble].filter(Boolean)
    .join(' · ');
}

/** @param {Capture} capture */
function nameOf({ progress, scope }) {
  return `${progress ? progress.type : 'A'} capture${scope && ` of ${scope}`}`;
}

/** @param {Capture} capture */
function finish(capture) {
  ask({ path: `${capturePath(capture.id)}/finish`, query: {} }, { method: 'POST' })
    .catch((error) => say('notes', `The capture was not stopped. ${reasonOf(error)}`));
}

/** @param {Capture} capture */
function showBanner(capture) {
  const { id, progress } = capture;
  const row = banners.get(id) || element('progress').appendChild(make('div', 'notice',
    make('span', ''), make('progress', ''), button('stop', () => finish(capture), 'Stop now')));
  const [text, bar] = row.children;
  banners.set(id, row);
  text.textContent = `${nameOf(capture)}: ${describeProgress(capture)}`;
  bar.setAttribute('aria-label', nameOf(capture));
  if (progress) Object.assign(bar, { max: progress.seconds, value: progress.elapsed_seconds });
}

function showList() {
  const rows = [...captures.values()].reverse().map((capture) => {
    const { id, progress, isGone } = capture;
    const open = () => {
      dialog('captures-dialog').close();
      update({ capture: id, only: '', zoom: '' });
    };
    const state = isPending(capture) ? 'running' : describeProgress(capture);
    const row = button('', open, make('b', '', nameOf(capture)),
      make('span', 'muted', progress && `${clock(progress.started, 1)} · `, state));
    row.disabled = isGone;
    return row;
  });
  const list = element('capture-list');
  if (rows.map((row) => row.textContent).join('') !== list.textContent) fill(list, ...rows);
}

function showCaptures() {
  for (const capture of captures.values()) {
    if (isPending(capture) && (capture.progress || capture.id === get('capture'))) {
      showBanner(capture);
    } else {
      banners.get(capture.id)?.remove();
      banners.delete(capture.id);
    }
  }
  say('open-captures', captures.size ? `Captures (${captures.size})` : '');
  showList();
}

/**
 * Only the daemon's word ends a capture. When no answer comes, it is asked again.
 * @param {unknown} error
 */
function failedPoll(error) {
  const isGone = error instanceof Refusal && [400, 404, 422].includes(error.status);
  return { isGone, trouble: `${reasonOf(error)} Trying again…` };
}

/** @param {Capture} capture */
async function poll(capture) {
  const wasPending = isPending(capture);
  capture.pending?.abort();
  const { signal } = capture.pending = new AbortController();
  capture.askedAt = performance.now();
  const news = await askJson({ path: capturePath(capture.id), query: {} }, { signal })
    .then((progress) => ({ progress, trouble: '' }), failedPoll);
  if (signal.aborted) return;
  Object.assign(capture, news, { pending: null });
  if (capture.isGone) store();
  showCaptures();
  if (wasPending && !isPending(capture) && capture.id === get('capture')) refresh();
}

function pollThoseDue() {
  for (const capture of captures.values()) {
    const pause = capture.pending ? TIMEOUT_MILLISECONDS : isPending(capture) ? 0
      : capture.id === get('capture') ? SHOWN_MILLISECONDS : LISTED_MILLISECONDS;
    if (!capture.isGone && performance.now() - capture.askedAt >= pause) poll(capture);
  }
}

/** @param {string} id @param {string} scope Its selectors, in words. */
export function track(id, scope) {
  const capture = captures.get(id) ||
    { id, scope, progress: null, isGone: false, trouble: '', askedAt: 0, pending: null };
  if (!captures.has(id)) poll(capture);
  captures.set(id, capture);
  store();
  return capture;
}

/** The capture that the state names, or null. */
export function shownCapture() {
  const id = get('capture');
  const capture = id ? captures.get(id) || track(id, '') : null;
  return capture && { scope: capture.scope, isPending: isPending(capture) };
}

export function startCaptures() {
  stored().forEach(([id, scope]) => track(id, scope));
  setInterval(pollThoseDue, RUNNING_MILLISECONDS);
  onClick('open-captures', () => dialog('captures-dialog').showModal());
}
