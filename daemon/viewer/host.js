/** What the page is about: a host with its daemon, or saved profiles. */
import { askJson } from './api.js';

export const host = {
  hostname: '',
  cpus: Infinity,
  uptime_seconds: 0,
  /** @type {string[]} The files that `emberctl web` shows in the place of a daemon. */
  saved: [],
  /** @type {{from: number|null, to: number|null}} */
  history: { from: null, to: null },
  clock: { time: 0, zone: '', utc_offset_seconds: 0 },
};

let clockAhead = 0;

export async function loadHost() {
  Object.assign(host, await askJson({ path: 'v1/status', query: {} }));
  clockAhead = host.clock.time ? host.clock.time - Date.now() / 1000 : 0;
}

/** By the daemon's clock, to the millisecond. */
export function now() {
  return Math.floor(Date.now() + clockAhead * 1000) / 1000;
}

/** A daemon that has just started may not have the first samples yet. */
export const historyStart = () => host.history.from || host.clock.time - host.uptime_seconds;

export const showsFiles = () => host.saved.length > 0;
