/** The controls that move the window: its length, zoom, a custom one, and following the present. */
import { DAY, MINUTE } from './amounts.js';
import { button, dialog, element, input, onClick, press, say } from './dom.js';
import { host, loadHost, now } from './host.js';
import { get, getSpan, update } from './state.js';
import { clock, day, localStamp } from './text.js';
import {
  isComparing, lengthOf, LENGTHS, NO_CHOICE, parseLength, shownWindow, upToNow, windowState,
} from './window.js';

const SHORTEST_WINDOW = 2;
const LONGEST_WINDOW = 90 * DAY;
const FOLLOW_MILLISECONDS = 3000;

/**
 * The state for a window, which never reaches past the present.
 * @param {number} middle @param {number} length
 */
export function windowAround(middle, length) {
  const end = Math.min(middle + length / 2, now());
  return { ...windowState({ start: end - length, end }), follow: '' };
}

/** @param {number} shift In windows. @param {number} factor */
function move(shift, factor) {
  const span = shownWindow();
  const length = lengthOf(span);
  update(windowAround(span.start + (0.5 + shift) * length,
    Math.min(length * factor, LONGEST_WINDOW)));
}

function zoomToSelection() {
  const range = getSpan('range');
  if (!range) return;
  const length = Math.max(1.25 * lengthOf(range), SHORTEST_WINDOW);
  update(windowAround((range.start + range.end) / 2, length));
}

/** @param {string} length */
function showLast(length) {
  update({ ...isComparing() ? {} : NO_CHOICE, ...windowState(upToNow(parseLength(length))) });
}

export function follow() {
  update({ ...NO_CHOICE, follow: 'true', ...windowState(upToNow(lengthOf(shownWindow()))) });
}

/** It waits for slow answers, which it would otherwise cancel, and for a user who is at work. */
function keepUp() {
  if (!get('follow') || document.hidden) return;
  if (document.querySelector('[aria-busy=true], dialog[open], canvas:active')) return;
  update(windowState(upToNow(lengthOf(shownWindow()))), true);
}

function startWindowDialog() {
  const [from, to] = [input('window-from'), input('window-to')];
  /** @param {HTMLInputElement} field */
  const timeIn = (field) => new Date(field.value).getTime() / 1000;
  const check = () =>
    to.setCustomValidity(timeIn(to) > timeIn(from) ? '' : 'The end must come after the start.');
  onClick('open-window', () => {
    const { start, end } = shownWindow();
    const oldest = host.history.from;
    const since = oldest && ` The history starts on ${day(oldest)}, at ${clock(oldest, MINUTE)}.`;
    say('history-held', `In your time zone.${since || ''}`);
    from.value = localStamp(start).slice(0, 19);
    to.value = localStamp(end).slice(0, 19);
    check();
    dialog('window-dialog').showModal();
  });
  dialog('window-dialog').addEventListener('input', check);
  dialog('window-dialog').addEventListener('submit', () => update({
    ...isComparing() ? {} : NO_CHOICE, follow: '',
    ...windowState({ start: timeIn(from), end: timeIn(to) }),
  }));
}

export function showWindowControls() {
  const length = lengthOf(shownWindow());
  const pressed = LENGTHS.find((each) => parseLength(each) === length) || 'Custom';
  for (const each of element('lengths').children) press(each, each.textContent === pressed);
  press(element('follow'), Boolean(get('follow')));
  input('zoom-in').disabled = !getSpan('range');
  input('later').disabled = Boolean(get('follow'));
}

export function startWindowControls() {
  startWindowDialog();
  element('lengths').prepend(...LENGTHS.map((length) => Object.assign(
    button('', () => showLast(length), length), { title: `The last ${length}, up to now` })));
  onClick('earlier', () => move(-0.5, 1));
  onClick('later', () => move(0.5, 1));
  onClick('zoom-out', () => move(0, 3));
  onClick('zoom-in', zoomToSelection);
  onClick('follow', () => get('follow') ? update({ follow: '' }) : follow());
  setInterval(keepUp, FOLLOW_MILLISECONDS);
  // Either clock may have been set while the page was away.
  document.addEventListener('visibilitychange',
    () => document.hidden || loadHost().catch(() => {}));
}
