/** Starts the parts of the page, and shows them afresh whenever the state changes. */
import { MINUTE } from './amounts.js';
import { askJson, reasonOf } from './api.js';
import { startCapture } from './capture.js';
import { loadCatalog } from './catalog.js';
import { showChart } from './chart.js';
import { dialog, element, hideTooltip, input, onClick, say, showMessage } from './dom.js';
import { startDownloads } from './download.js';
import { showFilters, startFilters } from './filters.js';
import { recolorFlame } from './flame.js';
import { showProfilePanel, startProfilePanel } from './profile_panel.js';
import { startQuality } from './quality.js';
import { get, watch } from './state.js';
import { clock, day } from './text.js';
import { startTheme } from './theme.js';
import { showTimePanel, startTimePanel } from './time_panel.js';
import { fitToHistory } from './window.js';

function show() {
  hideTooltip();
  showFilters();
  showProfilePanel();
  showTimePanel();
}

/**
 * A key presses the button that names it.
 * @param {KeyboardEvent} event
 */
function onKey(event) {
  const isTyping = event.target instanceof Element && event.target.closest('input, select, dialog');
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === '=' ? '+' : event.key.toLowerCase();
  const control = [...document.querySelectorAll('button')].find((each) => each.dataset.key === key);
  if (key === '/') input('search').select();
  else if (control) control.click();
  else return;
  event.preventDefault();
}

function startDialogs() {
  for (const box of document.querySelectorAll('dialog')) {
    box.addEventListener('click', ({ target }) => {
      if (target instanceof Element && target.matches('[data-closes]')) box.close();
    });
  }
  onClick('open-help', () => dialog('help-dialog').showModal());
}

/** @param {{hostname: string, history?: {from: number|null, to: number|null}}} status */
function takeStatus({ hostname, history = { from: null, to: null } }) {
  document.title = `${hostname} · Ember`;
  say('host', hostname);
  const since = history.from && `${day(history.from)}, at ${clock(history.from, MINUTE)}`;
  say('history-held', `In your time zone.${since ? ` The history starts on ${since}.` : ''}`);
  fitToHistory(history);
}

/** @param {unknown} error */
function showStartFailure(error) {
  element('time').hidden = true;
  element('profile').setAttribute('aria-busy', 'false');
  showMessage('profile-message', {
    title: 'The daemon cannot be reached',
    detail: reasonOf(error),
    failed: true,
    remedy: ['Try again', () => location.reload()],
  });
}

async function start() {
  startTheme(() => {
    showChart();
    recolorFlame();
  });
  showMessage('profile-message', { title: 'Loading…' });
  const status = askJson({ path: 'v1/status', query: {} }).then(takeStatus);
  const hasWindow = get('from') || get('last');
  if (hasWindow) status.catch(() => {}); // The panels will tell of the trouble.
  await Promise.all([loadCatalog(), hasWindow || status]);
  startDialogs();
  startFilters();
  startDownloads();
  startQuality();
  startCapture();
  startTimePanel();
  startProfilePanel();
  document.addEventListener('keydown', onKey);
  watch(show);
  show();
}

start().catch(showStartFailure);
