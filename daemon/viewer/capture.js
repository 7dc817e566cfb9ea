/** Starting a capture and following it. The daemon keeps it for as long as a page shows it. */
import { counted } from './amounts.js';
import { askJson, reasonOf, reload } from './api.js';
import { catalog } from './catalog.js';
import { dialog, element, fill, input, make, onClick, say } from './dom.js';
import { describeSelector, selector } from './filters.js';
import { get, update } from './state.js';

/** @typedef {{id: string, done: boolean, seconds: number, elapsed_seconds: number,
 *   samples: number}} Progress */

const LEASE = '10m';
const POLL_MILLISECONDS = 400;
const RENEWAL_MILLISECONDS = 60000;

const box = dialog('capture-dialog');
const form = /** @type {HTMLFormElement} */ (box.firstElementChild);

let followed = { id: '', isPending: false, timer: 0 };

export const capturePath = () => `v1/captures/${get('capture').replace(/\W/g, '')}`;

/** @param {Progress} progress */
function showProgress({ seconds, elapsed_seconds: elapsed, samples }) {
  Object.assign(element('progress-bar'), { max: seconds, value: elapsed });
  say('progress-text',
    `${Math.floor(elapsed)} of ${Math.round(seconds)} s · ${counted(samples, 'sample')}`);
  element('progress').hidden = false;
}

function poll() {
  const capture = followed;
  // The reason for a failure shows when the profile is asked for.
  askJson({ path: capturePath(), query: {} }).catch(() => null)
    .then((progress) => capture === followed && takeProgress(progress));
}

/** @param {Progress|null} progress */
function takeProgress(progress) {
  if (progress) {
    followed.timer = setTimeout(poll, progress.done ? RENEWAL_MILLISECONDS : POLL_MILLISECONDS);
  }
  if (progress && !progress.done) {
    showProgress(progress);
  } else if (followed.isPending) {
    followed.isPending = false;
    element('progress').hidden = true;
    reload();
  }
}

/** Follows the capture that the state names, and tells whether its end is still to come. */
export function captureIsPending() {
  if (followed.id !== get('capture')) {
    clearTimeout(followed.timer);
    element('progress').hidden = true;
    followed = { id: get('capture'), isPending: Boolean(get('capture')), timer: 0 };
    if (followed.id) poll();
  }
  return followed.isPending;
}

/** @param {Event} event */
async function start(event) {
  event.preventDefault();
  const fields = /** @type {import('./state.js').Query} */ (Object.fromEntries(new FormData(form)));
  const pid = fields.pid.trim();
  input('start-capture').disabled = true;
  try {
    /** @type {Progress} */
    const { id } = await askJson(
      { path: 'v1/captures', query: { ...selector(), ...fields, pid, lease: LEASE } },
      { method: 'POST' });
    box.close();
    update({ capture: id, pid, range: '', before: '', compare: '', zoom: '' });
  } catch (error) {
    say('capture-error', reasonOf(error));
  }
  input('start-capture').disabled = false;
}

function open() {
  const scope = describeSelector('pid');
  if (!element('types').children.length) {
    fill(element('types'), ...catalog.types.map(({ name, title }, i) => make('label', '',
      Object.assign(make('input', ''), { type: 'radio', name: 'type', value: name, checked: !i }),
      make('b', '', name), make('span', 'muted', title))));
  }
  form.pid.value = get('pid');
  say('capture-scope', scope ? `Limited by your filters: ${scope}.`
    : 'Of the whole host, unless you give process ids.');
  say('capture-error', '');
  box.showModal();
}

export function startCapture() {
  onClick('open-capture', open);
  form.addEventListener('submit', start);
  form.addEventListener('input', () => say('capture-error', ''));
  onClick('stop-capture', () =>
    askJson({ path: `${capturePath()}/finish`, query: {} }, { method: 'POST' })
      .catch((error) => say('notes', reasonOf(error))));
}
