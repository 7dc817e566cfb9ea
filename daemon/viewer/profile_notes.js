/** What is said beside a profile, and in the place of an empty one. */
import { counted, duration } from './amounts.js';
import { reword } from './failures.js';
import { editFilters, selector, stackFilters } from './filters.js';
import { now } from './host.js';
import { wideningNote } from './resolution.js';
import { encode, get } from './state.js';
import { showsCrashes, showsHistory } from './source.js';
import { lengthOf } from './window.js';
import { follow } from './window_controls.js';

/** @typedef {import('./stacks.js').Profile} Profile */

const RECENT_SECONDS = 60;

/** @param {Profile} profile @returns {import('./dom.js').Message} */
export function explainEmpty({ type, range, duration_seconds: sampled, total_unfiltered: total }) {
  /** @type {import('./dom.js').Message['remedy']} */
  const keepUp = showsHistory() && !get('follow') && range && now() - range.end < RECENT_SECONDS
    ? ['Follow the present', follow] : undefined;
  if (showsCrashes()) return { title: 'No crashes', detail: 'None with a stack was recorded.' };
  if (showsHistory() && !sampled) {
    return {
      title: 'Nothing was sampled in this range',
      detail: 'The daemon was not sampling this then, or those samples have since been dropped.',
      remedy: keepUp,
    };
  }
  if (total) {
    return {
      title: 'No samples match',
      detail: 'The filters on stacks leave none of the samples.',
      remedy: ['Change the filters', editFilters],
    };
  }
  const isSelected = encode({ ...selector(), ...stackFilters() }) || get('only');
  if (showsHistory() && range && sampled && sampled < lengthOf(range) / 2) {
    return {
      title: isSelected ? 'No samples match so far' : 'No samples so far',
      detail: `The daemon sampled for only ${duration(sampled)} of this time.`,
      remedy: keepUp,
    };
  }
  if (isSelected) {
    return {
      title: 'No samples match',
      detail: 'The selected processes had no samples in this time.',
      remedy: ['Change the filters', editFilters],
    };
  }
  const isIdle = showsHistory() && type === 'cpu';
  return {
    title: 'No samples',
    detail: isIdle ? 'The host was idle. Try a longer range.' : 'None of this type were taken.',
  };
}

/** @param {import('./stacks.js').Side} side @param {string} name */
function unsampled({ range, duration_seconds: sampled }, name) {
  const missing = range && sampled ? lengthOf(range) - sampled : 0;
  return missing > 1 ? `${duration(missing)} of ${name} were not sampled` : '';
}

/** @param {Profile} profile */
export function notesOf(profile) {
  const { notes, before, quality, summary = [] } = profile;
  const lost = before || !quality ? 0 : quality.samples_lost_host_wide;
  const isChosen = showsHistory() && get('range');
  return [...summary, wideningNote(), ...new Set([...notes, ...before ? before.notes : []]),
    isChosen && before && unsampled(before, 'Before'),
    isChosen && unsampled(profile, before ? 'After' : 'this range'),
    lost > 0 && `${counted(lost, 'sample')} lost host-wide may include some of this selection`,
  ].flatMap((note) => note ? [reword(note)] : []).join(' ');
}
