/** The labels of axes. */
import { DAY } from './amounts.js';
import { make } from './dom.js';
import { clock, day, zoneOffset } from './text.js';
import { roundStep } from './window.js';

const TICK_SPACING = 96;

/** @param {string} text @param {'left'|'bottom'} side @param {number} at From 0 to 1. */
export function tick(text, side, at) {
  const label = make('span', '', text);
  label.style[side] = `${100 * at}%`;
  return label;
}

/** @param {import('./text.js').Span} span @param {number} width In pixels. */
export function timeTicks({ start, end }, width) {
  if (!(width > 0 && end > start)) return [];
  const step = roundStep((end - start) * TICK_SPACING / width);
  const offset = zoneOffset(start);
  const ticks = [];
  for (let i = Math.ceil((start + offset) / step); i * step - offset < end; i++) {
    const time = i * step - offset;
    const at = (time - start) / (end - start);
    const text = i * step % DAY ? clock(time, step) : day(time);
    if (at * width > 16 && (1 - at) * width > 24) ticks.push(tick(text, 'left', at));
  }
  return ticks;
}
