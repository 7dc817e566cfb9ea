/** Asks for the profile first, so that the rest of the page loads while the daemon works. */
import { prefetch } from './api.js';
import { loadCatalog } from './catalog.js';
import { element, showMessage } from './dom.js';
import { reasonOf } from './failures.js';
import { loadHost, showsFiles } from './host.js';
import { linkIsResolved, resolveLink } from './link.js';
import { get, update } from './state.js';
import { aboutStacks } from './source.js';
import { startTheme } from './theme.js';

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

async function askForProfile() {
  await loadHost();
  // The panels try again, and tell of the trouble.
  if (!showsFiles()) update(await resolveLink().catch(() => ({})), true);
  if ((showsFiles() || linkIsResolved()) && !get('capture')) prefetch(aboutStacks());
}

async function start() {
  startTheme();
  showMessage('profile-message', { title: 'Loading…' });
  await Promise.all([askForProfile(), loadCatalog()]);
  (await import('./panels.js')).startPanels();
}

start().catch(showStartFailure);
