/** Times and messages, as people read them. Times are Unix seconds, shown in the local zone. */
import { HOUR, MINUTE } from './amounts.js';

/** @typedef {{start: number, end: number}} Span */

/** @param {number} value In CPUs kept busy. */
export function cpus(value) {
  return `${value.toFixed(value > 0 && value < 0.01 ? 3 : 2)} CPU`;
}

/**
 * Seconds that the local zone is ahead of UTC.
 * @param {number} time
 */
export function zoneOffset(time) {
  return -new Date(time * 1000).getTimezoneOffset() * MINUTE;
}

/**
 * "2026-12-25T14:05:30.250"
 * @param {number} time
 */
export function localStamp(time) {
  return new Date(Math.round((time + zoneOffset(time)) * 1000)).toISOString().slice(0, 23);
}

/** @param {number} time @param {number} step The smallest difference that must show. */
export function clock(time, step) {
  return localStamp(time).slice(11, step < 0.1 ? 23 : step < 1 ? 21 : step < MINUTE ? 19 : 16);
}

/** @param {number} time */
export function day(time) {
  return new Date(time * 1000).toDateString().slice(4, 10).replace(' 0', ' ');
}

/**
 * "14:05:30 – 14:05:42", with the days unless they are today.
 * @param {Span} span
 */
export function spanText({ start, end }) {
  const step = end - start < 10 && (start % 1 || end % 1) ? 0.001 : end - start < HOUR ? 1 : MINUTE;
  const isOneDay = day(start) === day(end);
  const first = isOneDay && day(start) === day(Date.now() / 1000) ? '' : `${day(start)}, `;
  return `${first}${clock(start, step)} – ${isOneDay ? '' : `${day(end)}, `}${clock(end, step)}`;
}

/**
 * The daemon's messages are in lower case, without a full stop.
 * @param {string} message
 */
export function sentence(message) {
  return message.replace(/^(?!ember)./, (first) => first.toUpperCase()).replace(/[^.…]$/, '$&.');
}

/**
 * A POSIX pattern for just this name.
 * @param {string} name
 */
export function exactly(name) {
  return `^${name.replace(/[.[\\()*+?{|^$]/g, '\\$&')}$`;
}
