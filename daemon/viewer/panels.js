/** Starts the parts of the page, and shows them afresh whenever the state changes. */
import { startCaptureDialog } from './capture_dialog.js';
import { startCaptures } from './captures.js';
import { dialog, element, hideTooltip, input, onClick, say } from './dom.js';
import { startDownloads } from './download.js';
import { failure } from './failures.js';
import { showFilters, startFilters } from './filters.js';
import { showFindings } from './findings.js';
import { recolorFlame } from './flame.js';
import { showsFiles } from './host.js';
import { linkIsResolved, resolveLink } from './link.js';
import { showNoSamples, showProfilePanel, startProfilePanel } from './profile_panel.js';
import { startQuality } from './quality.js';
import { update, watch } from './state.js';
import { isApplied, sourceName } from './source.js';
import { onThemeChange } from './theme.js';
import { paintLanes } from './threads.js';
import { redraw, showNoTime, showTimePanel, startTimePanel } from './time_panel.js';

function show() {
  if (!showsFiles() && !linkIsResolved()) {
    openLink();
    return;
  }
  document.title = `${sourceName()} · Ember`;
  hideTooltip();
  showFilters(isApplied);
  showProfilePanel();
  if (showsFiles()) return;
  showTimePanel();
  showFindings();
}

async function openLink() {
  const link = location.href;
  if (showsFiles()) return show();
  document.body.setAttribute('aria-busy', 'true');
  try {
    const times = await resolveLink();
    if (link !== location.href) return;
    update(times, true);
    show();
  } catch (error) {
    if (link !== location.href) return;
    showNoTime(failure('No timeline', error));
    showNoSamples(failure('No profile', error));
  } finally {
    document.body.setAttribute('aria-busy', 'false');
  }
}

/**
 * A key presses the button that names it.
 * @param {KeyboardEvent} event
 */
function onKey(event) {
  const isTyping = event.target === input('search') || document.querySelector('dialog[open]');
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key === '=' ? '+' : event.key.toLowerCase();
  const control = [...document.querySelectorAll('button')].find((each) => each.dataset.key === key);
  if (key === '/') input('search').select();
  else if (control && !control.closest('[hidden]')) control.click();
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

export function startPanels() {
  onThemeChange(() => {
    redraw();
    recolorFlame();
    paintLanes();
  });
  startDialogs();
  startFilters();
  startDownloads();
  startQuality();
  startProfilePanel();
  element('time').hidden = element('open-capture').hidden = showsFiles();
  if (!showsFiles()) {
    say('host', sourceName());
    startCaptures();
    startCaptureDialog();
    startTimePanel();
  }
  document.addEventListener('keydown', onKey);
  watch(show, openLink);
  show();
}
