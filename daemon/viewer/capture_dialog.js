/** The dialog that starts a capture. */
import { ask, askJson } from './api.js';
import { track } from './captures.js';
import { catalog } from './catalog.js';
import { dialog, element, fill, input, make, onClick, say } from './dom.js';
import { reasonOf } from './failures.js';
import { describeSelector, labelOf, selector } from './filters.js';
import { get, update } from './state.js';
import { capturePath } from './source.js';
import { NO_CHOICE } from './window.js';

const LEASE = '10m';

const box = dialog('capture-dialog');
const form = /** @type {HTMLFormElement} */ (box.firstElementChild);

/** Counts the times that the dialog was opened. */
let opening = 0;

/** A field that is disabled is not sent. */
function showFieldsOfType() {
  for (const label of form.querySelectorAll('label')) {
    if (!label.dataset.types) continue;
    label.hidden = !label.dataset.types.split(' ').includes(form.type.value);
    /** @type {HTMLInputElement} */ (label.control).disabled = label.hidden;
  }
}

/**
 * What this dialog calls an option, or else the filters.
 * @param {string} key
 */
function nameOf(key) {
  const field = form.elements.namedItem(key);
  return (field instanceof HTMLInputElement && field.labels?.[0].textContent?.trim()) ||
    labelOf(key);
}

/** @param {Event} event */
async function start(event) {
  event.preventDefault();
  const fields = Object.fromEntries([...new FormData(form)]
    .map(([key, value]) => [key, String(value).trim()]));
  const whose = { ...selector(), pid: fields.pid };
  const startedIn = opening;
  input('start-capture').disabled = true;
  try {
    const { id } = await askJson(
      { path: 'v1/captures', query: { ...whose, ...fields, lease: LEASE } }, { method: 'POST' });
    if (box.open && opening === startedIn) {
      box.close();
      track(id, describeSelector(whose));
      update({ ...NO_CHOICE, capture: id, pid: fields.pid });
    } else {
      // It was cancelled while it was being armed. Should this fail, the list offers to stop it.
      ask({ path: `${capturePath(id)}/stop`, query: { limit: '1' } }, { method: 'POST' })
        .catch(() => track(id, describeSelector(whose)));
    }
  } catch (error) {
    if (opening === startedIn) say('capture-error', reasonOf(error, nameOf));
  }
  if (opening === startedIn) input('start-capture').disabled = false;
}

function open() {
  const scope = describeSelector({ ...selector(), pid: '' });
  opening++;
  form.pid.value = get('pid');
  input('start-capture').disabled = false;
  say('capture-scope', scope ? `Limited by your filters: ${scope}.`
    : 'Of the whole host, unless you give process ids.');
  say('capture-error', '');
  showFieldsOfType();
  box.showModal();
}

export function startCaptureDialog() {
  fill(element('types'), ...catalog.types.map(({ name, title }, i) => make('label', '',
    Object.assign(make('input', ''), { type: 'radio', name: 'type', value: name, checked: !i }),
    make('b', '', name), make('span', 'muted', title))));
  onClick('open-capture', open);
  form.addEventListener('submit', start);
  form.addEventListener('input', () => {
    say('capture-error', '');
    showFieldsOfType();
  });
}
