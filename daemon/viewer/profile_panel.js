/** The lower panel: the profile of the chosen range, of a comparison, or of a capture. */
import { counted, duration } from './amounts.js';
import { Feed, reasonOf, Refusal, reload } from './api.js';
import { captureIsPending, capturePath } from './capture.js';
import {
  button, chip, closeButton, element, fill, input, onClick, press, say, showMessage,
} from './dom.js';
import { offerDownloads } from './download.js';
import { editFilters, selector, stackFilters } from './filters.js';
import { showFlame, startFlame } from './flame.js';
import { showNeighbours } from './neighbours.js';
import { showQuality } from './quality.js';
import { Stacks } from './stacks.js';
import { encode, get, pick, update } from './state.js';
import { showTable, startTable } from './table.js';
import { sentence, spanText } from './text.js';
import { chosenKey, windowQuery } from './window.js';

/**
 * @typedef {import('./stacks.js').Profile} Profile
 * @typedef {import('./api.js').Question} Question
 */

const tables = element('tables');
const feed = new Feed(element('profile'), takeProfile, showFailure);

/** @type {Stacks|null} */
let stacks = null;
/** @type {{text: string, matches: ReturnType<Stacks['search']>}|null} */
let search = null;

/** @returns {Question} */
function question() {
  const query = {
    ...selector(), ...stackFilters(), ...pick(['by', 'reverse']),
    format: 'json', 'front-coded': '1',
  };
  const [before, after] = [get('before'), get('range')];
  if (get('capture')) return { path: `${capturePath()}/profile`, query };
  if (before && after) return { path: 'v1/diff', query: { before, after, ...query } };
  const range = after || before ? { range: after || before } : windowQuery();
  return { path: 'v1/profile', query: { ...range, ...query } };
}

/** @param {import('./dom.js').Message} message */
function showNothing(message) {
  stacks = null;
  showMessage('profile-message', message);
  offerDownloads(null);
}

/** @param {string} title @param {import('./dom.js').Message} message */
function showNoProfile(title, message) {
  showNothing(message);
  showQuality(null);
  say('title', title);
  say('notes', '');
  fill(element('subject'));
}

/** @param {unknown} error @returns {[string, () => void]} */
function remedyFor(error) {
  if (!(error instanceof Refusal) || error.status < 400 || error.status >= 500) {
    return ['Try again', reload];
  }
  // The daemon's refusal of a parameter starts with its name.
  const culprit = error.message.split(':')[0].toLowerCase();
  if (culprit in { ...selector(), ...stackFilters() }) return ['Change the filters', editFilters];
  if (get('capture')) return ['Back to the history', () => update({ capture: '' })];
  if (get('before')) return ['Choose another range', () => update({ before: '' })];
  return ['Show the latest', () => update({ range: '', last: '', from: '', to: '', by: '' })];
}

/** @param {unknown} error */
function showFailure(error) {
  showNoProfile('Profile',
    { title: 'No profile', detail: reasonOf(error), failed: true, remedy: remedyFor(error) });
}

/** @param {Profile} profile @returns {import('./dom.js').Message} */
function explainEmpty(profile) {
  if (!profile.duration_seconds) {
    return {
      title: 'Nothing was sampled in this range',
      detail: 'The daemon was not sampling then, or those samples have since been dropped.',
    };
  }
  if (encode({ ...selector(), ...stackFilters() })) {
    return {
      title: 'No samples match',
      detail: profile.total_unfiltered ? 'The filters on stacks leave none of the samples.'
        : 'The selected processes had no samples in this time.',
      remedy: ['Change the filters', editFilters],
    };
  }
  return { title: 'No samples', detail: 'The host was idle. Try a longer range.' };
}

/** @param {import('./stacks.js').Side} side */
function describeRange({ range }) {
  return range ? `${spanText(range)} · ${duration(range.end - range.start)}` : '';
}

/** @param {Profile} profile */
function showSubject(profile) {
  const range = describeRange(profile);
  /** @param {string} label @param {import('./state.js').Query} changes */
  const close = (label, changes) => closeButton(label, () => update(changes));
  /** @param {string} side @param {string} label @param {string} text */
  const sideChip = (side, label, text) => {
    const made = button('plain side', () => update({ compare: side }, true),
      chip(side, label, text));
    made.title = 'Let the next drag set this range';
    made.dataset.sets = side === 'before' ? 'before' : 'range';
    return made;
  };
  if (profile.before) {
    fill(element('subject'), sideChip('before', 'Before', describeRange(profile.before)),
      sideChip('after', 'After', range),
      button('', () => update({ before: get('range'), range: get('before') }), 'Swap'));
  } else if (get('capture')) {
    fill(element('subject'),
      chip('after', 'Capture', range, close('Back to the history', { capture: '' })));
  } else if (get('range')) {
    fill(element('subject'), chip('after', '', range, close('Clear the selection', { range: '' })));
  } else {
    fill(element('subject'), chip(get('before') ? 'before' : '', get('before') && 'Before', range));
  }
}

/** @param {Profile} profile */
function notesOf({ notes, before, range, duration_seconds: sampled, quality, summary = [] }) {
  const lost = before ? 0 : quality.samples_lost_host_wide;
  const missing = range && sampled && get('range') ? range.end - range.start - sampled : 0;
  return [...summary, ...new Set([...notes, ...before ? before.notes : []]),
    missing > 1 && `${duration(missing)} of this range were not sampled`,
    lost > 0 && `${counted(lost, 'sample')} lost host-wide may include some of this selection`,
  ].flatMap((note) => note ? [sentence(note)] : []).join(' ');
}

/** @param {Profile} profile @param {Question} asked */
function takeProfile(profile, asked) {
  say('title', profile.title);
  say('notes', notesOf(profile));
  showSubject(profile);
  showQuality(profile);
  if (!profile.stacks.length) {
    showNothing(explainEmpty(profile));
    return;
  }
  stacks = new Stacks(profile, Boolean(asked.query.reverse));
  search = null;
  showMessage('profile-message', null);
  offerDownloads({ profile, asked });
  showViews();
}

/** @param {Stacks} shown */
function runSearch(shown) {
  const text = get('search');
  if (!search || search.text !== text) search = { text, matches: shown.search(text) };
  input('search').setAttribute('aria-invalid', String(search.matches?.isValid === false));
  return search.matches;
}

/** @param {Stacks} shown */
function chosenFrame({ frames, isComparison }) {
  const wanted = pick(['function', 'kind']);
  if (!wanted.function) return -1;
  return frames.findIndex(({ name, kind }) =>
    name === wanted.function && (isComparison || !wanted.kind || kind === wanted.kind));
}

function showTables() {
  tables.setAttribute('aria-busy', 'false');
  if (!stacks) return;
  const matches = runSearch(stacks);
  const chosen = chosenFrame(stacks);
  showNeighbours(stacks, chosen);
  showTable(stacks, matches && matches.isValid ? matches.frames : null, chosen);
}

function showViews() {
  for (const side of element('subject').querySelectorAll('button')) {
    if (side.dataset.sets) press(side, side.dataset.sets === chosenKey());
  }
  if (!stacks) return;
  showFlame(stacks, runSearch(stacks), chosenFrame(stacks));
  // The tables visit every stack, so they wait until the graph is on screen.
  if (tables.getAttribute('aria-busy') === 'true') return;
  tables.setAttribute('aria-busy', 'true');
  requestAnimationFrame(() => requestAnimationFrame(showTables));
}

export function showProfilePanel() {
  if (input('search').value !== get('search')) input('search').value = get('search');
  press(element('icicle'), Boolean(get('icicle')));
  press(element('reverse'), Boolean(get('reverse')));
  if (captureIsPending()) {
    feed.forget();
    element('profile').setAttribute('aria-busy', 'true');
    showNoProfile('Capture', { title: 'Capturing…', detail: 'The profile appears when it ends.' });
    return;
  }
  feed.want(question());
  showViews();
}

export function startProfilePanel() {
  startFlame();
  startTable();
  onClick('icicle', () => update({ icicle: get('icicle') ? '' : 'true' }));
  onClick('reverse', () => update({ reverse: get('reverse') ? '' : 'true', zoom: '' }));
  onClick('reset-zoom', () => update({ zoom: '' }));
  input('search').addEventListener('input', () =>
    update({ search: input('search').value }, Boolean(get('search'))));
  input('search').addEventListener('keydown', (event) => {
    if (event.key === 'Enter' || (event.key === 'Escape' && !get('search'))) input('search').blur();
  });
}
