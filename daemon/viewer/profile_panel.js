/** The lower panel: the profile of a range, a comparison, a capture or a file, in three views. */
import { Feed } from './api.js';
import { shownCapture } from './captures.js';
import { catalog } from './catalog.js';
import { crashProfile } from './crashes.js';
import { element, input, onClick, press, say, showMessage } from './dom.js';
import { offerDownloads } from './download.js';
import { failure } from './failures.js';
import { showFlame, startFlame } from './flame.js';
import { showHistogram } from './histogram.js';
import { showNeighbours } from './neighbours.js';
import { explainEmpty, notesOf } from './profile_notes.js';
import { showQuality } from './quality.js';
import { widenRanges } from './resolution.js';
import { Stacks } from './stacks.js';
import { get, pick, update } from './state.js';
import { aboutStacks, otherSide, showsCrashes, showsHistory, WAITING_TYPES } from './source.js';
import { showSource, showSourceControls, startSourceControls } from './source_bar.js';
import { showTable, startTable } from './table.js';
import { showThreads, startThreads } from './threads.js';

/**
 * @typedef {import('./stacks.js').Profile} Profile
 * @typedef {import('./api.js').Question} Question
 */

const tables = element('tables');
const feed = new Feed(element('profile'), takeAnswer,
  (error) => showNoProfile('Profile', failure('No profile', error)));

/** @type {Profile|null} */
let profile = null;
/** @type {Stacks|null} Null also for a profile without samples. */
let stacks = null;
/** @type {{text: string, matches: ReturnType<Stacks['search']>}|null} */
let search = null;

/** @param {string} title @param {import('./dom.js').Message} message */
function showNoProfile(title, message) {
  profile = stacks = null;
  showMessage('profile-message', message);
  offerDownloads(null);
  showQuality(null);
  say('title', title);
  say('notes', '');
  showSource(null);
  showViews();
}

/** @param {import('./dom.js').Message} message */
export function showNoSamples(message) {
  feed.rest();
  showNoProfile('Profile', message);
}

/** @param {any} answer @param {Question} asked */
function takeAnswer(answer, asked) {
  const isReversed = Boolean(asked.query.reverse);
  /** @type {Profile} */
  const taken = profile = showsCrashes() ? crashProfile(answer) : answer;
  stacks = taken.stacks.length ? new Stacks(taken, isReversed) : null;
  search = null;
  say('title', taken.title);
  say('notes', notesOf(taken));
  showSource(taken);
  showQuality(taken);
  showMessage('profile-message', stacks ? null : explainEmpty(taken));
  offerDownloads(stacks && !showsCrashes() ? { profile: taken, asked } : null);
  showViews();
}

/** Offers the views that these samples have, and gives the one to show. */
function showTabs() {
  const type = profile ? profile.type : '';
  const isOne = profile && !otherSide();
  const hasThreads = showsHistory() || (profile?.range && ['cpu', ...WAITING_TYPES].includes(type));
  /** @type {Record<string, unknown>} */
  const offered = {
    flame: true,
    threads: isOne && hasThreads,
    // The history cuts long waits into seconds, so it does not know their lengths.
    histogram: isOne && !showsHistory() &&
      catalog.types.some((each) => each.name === type && each.has_sizes),
  };
  const shown = offered[get('tab')] ? get('tab') : 'flame';
  for (const [tab, isOffered] of Object.entries(offered)) {
    input(`show-${tab}`).disabled = !isOffered;
    press(element(`show-${tab}`), tab === shown);
  }
  return shown;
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
  if (!stacks) return showNeighbours(null, -1);
  const matches = runSearch(stacks);
  const chosen = chosenFrame(stacks);
  showNeighbours(stacks, chosen);
  showTable(stacks, matches && matches.isValid ? matches.frames : null, chosen);
}

function showViews() {
  const tab = showTabs();
  showSourceControls();
  showThreads(tab === 'threads');
  showHistogram(tab === 'histogram');
  input('reverse').disabled = showsCrashes();
  element('stacks').hidden = tab !== 'flame';
  if (tab !== 'flame') return;
  if (stacks) showFlame(stacks, runSearch(stacks), chosenFrame(stacks));
  // The tables visit every stack, so they wait until the graph is on screen.
  if (tables.getAttribute('aria-busy') === 'true') return;
  tables.setAttribute('aria-busy', 'true');
  requestAnimationFrame(() => requestAnimationFrame(showTables));
}

export function showProfilePanel() {
  if (input('search').value !== get('search')) input('search').value = get('search');
  press(element('icicle'), Boolean(get('icicle')));
  press(element('reverse'), Boolean(get('reverse')));
  if (shownCapture()?.isPending) {
    feed.forget();
    element('profile').setAttribute('aria-busy', 'true');
    showNoProfile('Capture', { title: 'Capturing…', detail: 'The profile appears when it ends.' });
    return;
  }
  if (feed.want(aboutStacks(), showsHistory() ? widenRanges : undefined)) offerDownloads(null);
  // Another choice may come to the same question.
  else if (element('profile').getAttribute('aria-busy') === 'false') showSource(profile);
  showViews();
}

export function startProfilePanel() {
  startFlame();
  startTable();
  startThreads();
  startSourceControls();
  onClick('show-flame', () => update({ tab: '' }));
  onClick('show-threads', () => update({ tab: get('tab') === 'threads' ? '' : 'threads' }));
  onClick('show-histogram', () => update({ tab: 'histogram' }));
  onClick('icicle', () => update({ icicle: get('icicle') ? '' : 'true' }));
  onClick('reverse', () => update({ reverse: get('reverse') ? '' : 'true', zoom: '' }));
  onClick('reset-zoom', () => update({ zoom: '' }));
  input('search').addEventListener('input', () =>
    update({ search: input('search').value }, Boolean(get('search'))));
  input('search').addEventListener('keydown', (event) => {
    if (event.key === 'Enter' || (event.key === 'Escape' && !get('search'))) input('search').blur();
  });
}
