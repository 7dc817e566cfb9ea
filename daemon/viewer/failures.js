/** The daemon's messages in the page's own terms, each with the button that can fix it. */
import { Refusal, reload } from './api.js';
import { editFilters, labelOf } from './filters.js';
import { host } from './host.js';
import { get, update } from './state.js';
import { sentence, spanText } from './text.js';
import { showLatest } from './window.js';

const DAEMON_SPAN =
  /(\d{4}-\d\d-\d\d) ([\d:.]{8,12}) to (?:(\d{4}-\d\d-\d\d) )?([\d:.]{8,12}) (\S+) \([\w.]+\)/g;

/** @type {[RegExp, string][]} Advice for the command line, and what does the same here. */
const PHRASES = [
  [/send it as Authorization.*/, 'reload the page, and give the token as the password'],
  [/give --pid, --tid or a command/, 'give their process ids'],
  [/give a --baseline that was sampled, or a later range/,
    'choose a later range, or another baseline with Compare'],
  [/see emberctl timeline for what it covers/, 'choose a range that is not hatched'],
  [/: --state idle shows them/, ': the filter “States” shows them, with idle'],
  [/^the range starts at .*, and it is only .*?: /, 'the range is yet to come on this host: '],
  [/^the range from .* is empty/, 'the range is empty'],
  [/timeline --type rss has/, 'the Memory row has'],
  // The page has no control for these.
  [/--(malloc|max-overhead|normalize|sample-index|value)\b/g, 'emberctl’s $&'],
  [/^--type (\S+)/, 'a capture of type $1'],
  [/ --type (\S+)/g, ' the type $1'],
];

/**
 * A span in another zone than the daemon's present one stays as it is, with the zone's name.
 * @param {string} whole @param {string[]} parts
 */
function inLocalZone(whole, ...[date, start, endDate, end, zone]) {
  /** @param {string} stamp */
  const read = (stamp) => Date.parse(`${stamp}Z`) / 1000 - host.clock.utc_offset_seconds;
  if (zone !== host.clock.zone) return whole;
  return spanText({ start: read(`${date}T${start}`), end: read(`${endDate || date}T${end}`) });
}

/**
 * @param {string} message An error or a note.
 * @param {(key: string) => string} [nameOf] What the page calls an option; empty if it has none.
 */
export function reword(message, nameOf = labelOf) {
  return sentence(PHRASES.reduce((text, [old, own]) => text.replace(old, own), message)
    .replace(/(^| )--([a-z-]+)/g, (whole, space, key) =>
      nameOf(key) ? `${space}“${nameOf(key)}”` : whole)
    .replace(/^([a-z-]+):/, (whole, key) => nameOf(key) ? `${nameOf(key)}:` : whole)
    .replace(DAEMON_SPAN, inLocalZone));
}

/** @param {unknown} error @param {(key: string) => string} [nameOf] */
export function reasonOf(error, nameOf) {
  return reword(error instanceof Error ? error.message : String(error), nameOf);
}

/** @param {unknown} error @returns {import('./dom.js').Message['remedy']} */
function remedyFor(error) {
  if (!(error instanceof Refusal) || error.mayPass) return ['Try again', reload];
  const { status, message } = error;
  // The daemon's refusal of a parameter starts with its name.
  const [culprit] = message.split(':');
  const options = [...message.matchAll(/--([a-z-]+)/g)].map(([, key]) => key);
  if (status === 401) return ['Reload', () => location.reload()];
  if (status === 403) return undefined;
  if (culprit === 'before' || culprit === 'after') {
    const key = culprit === 'before' ? 'before' : 'range';
    return ['Choose another range', () => update({ [key]: '', compare: culprit })];
  }
  if (culprit === 'type') return ['Show CPU time', () => update({ type: '' })];
  if ([culprit, ...options].some((key) => labelOf(key) && get(key))) {
    return ['Change the filters', editFilters];
  }
  if (status === 404 && get('capture')) {
    return ['Back to the history', () => update({ capture: '' })];
  }
  const isAboutTime = /^(last|from|to|range)$/.test(culprit) || /\b(time|range)\b/.test(message);
  return status === 400 && isAboutTime ? ['Show the latest', showLatest] : undefined;
}

/** @param {string} title @param {unknown} error @returns {import('./dom.js').Message} */
export function failure(title, error) {
  return { title, detail: reasonOf(error), failed: true, remedy: remedyFor(error) };
}
