/** Numbers and times, as people read them. Times are Unix seconds, shown in the local zone. */

/** @typedef {{start: number, end: number}} Span */

export const MINUTE = 60;
export const HOUR = 3600;
export const DAY = 86400;

/** @param {number} value */
export function count(value) {
  return String(Math.round(value)).replace(/\B(?=(\d{3})+$)/g, ',');
}

/** @param {number} value @param {string} noun */
export function counted(value, noun) {
  return `${count(value)} ${noun}${Math.round(value) === 1 ? '' : 's'}`;
}

/** @param {number} part @param {number} whole */
export function percent(part, whole) {
  const value = whole ? 100 * part / whole : 0;
  return value > 0 && value < 0.05 ? '<0.1%' : `${value.toFixed(1)}%`;
}

/**
 * Three significant digits at most.
 * @param {number} value
 */
export function short(value) {
  return value >= 1000 ? count(value) : String(Number(value.toPrecision(3)));
}

/** @param {number} value In CPUs kept busy. */
export function cpus(value) {
  return `${value.toFixed(value > 0 && value < 0.01 ? 3 : 2)} CPU`;
}

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds === 0) return '0 s';
  if (seconds < 0.001) return `${short(seconds * 1e6)} µs`;
  if (seconds < 0.9995) return `${short(seconds * 1e3)} ms`;
  if (seconds < 100) return `${short(seconds)} s`;
  if (seconds < HOUR) return `${short(seconds / MINUTE)} min`;
  return seconds < 2 * DAY ? `${short(seconds / HOUR)} h` : `${short(seconds / DAY)} d`;
}

/** @param {number} value */
export function bytes(value) {
  const power = Math.min(Math.floor(Math.log2(Math.max(value, 1)) / 10), 4);
  return `${short(value / 1024 ** power)} ${['B', 'KiB', 'MiB', 'GiB', 'TiB'][power]}`;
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
  return message.replace(/^(?!ember)./, (first) => first.toUpperCase()).replace(/[^.]$/, '$&.');
}

/**
 * Splits off the offset that tells unnamed frames apart, so that shortening can spare it.
 * @param {string} name
 */
export function splitOffset(name) {
  const at = name.search(/\+0x[0-9a-f]+$/);
  return at > 0 ? [name.slice(0, at), name.slice(at)] : [name, ''];
}

/** @param {string} name @param {number} limit In letters. */
export function shorten(name, limit) {
  if (name.length <= limit) return name;
  const [, offset] = splitOffset(name);
  const tail = limit >= offset.length + 6 ? offset : '';
  return `${name.slice(0, limit - tail.length - 1)}…${tail}`;
}

/**
 * A POSIX pattern for just this name.
 * @param {string} name
 */
export function exactly(name) {
  return `^${name.replace(/[.[\\()*+?{|^$]/g, '\\$&')}$`;
}
