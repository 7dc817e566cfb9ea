/** Saving the profile on screen, in any of the daemon's formats. */
import { ask, reasonOf } from './api.js';
import { catalog } from './catalog.js';
import { button, dialog, element, fill, input, make, onClick, say } from './dom.js';
import { get, rangeWord } from './state.js';
import { localStamp } from './text.js';

/** @typedef {{profile: import('./stacks.js').Profile, asked: import('./api.js').Question}} Offer */

/** @type {Record<string, string>} */
const USES = {
  folded: 'For flamegraph.pl and grep',
  svg: 'A flame graph to pass on',
  pprof: 'For go tool pprof',
  otlp: 'For OpenTelemetry',
  speedscope: 'For speedscope',
  trace: 'Threads over time, for Perfetto',
  json: 'For scripts',
  dot: 'A call graph, for Graphviz',
  top: 'A table of functions, as text',
  'perf-script': 'For FlameScope and Firefox Profiler',
  ember: 'Lossless, for emberctl render',
};
const BLOB_LIFE_MILLISECONDS = 60000;

/** @type {Offer|null} */
let offered = null;

/** @param {Offer|null} offer */
export function offerDownloads(offer) {
  offered = offer;
  input('open-download').disabled = !offer;
}

/** @param {Offer} offer @param {import('./catalog.js').Format} format */
async function save({ profile, asked }, format) {
  const { range } = profile;
  const query = { ...asked.query, format: format.name, reverse: '', 'front-coded': '' };
  // "The last five minutes" have moved on since they were shown.
  if (range && asked.path === 'v1/profile') {
    Object.assign(query, { last: '', from: '', to: '', range: rangeWord(range) });
  }
  if (format.name === 'svg') {
    Object.assign(query, { inverted: get('icicle'), reverse: asked.query.reverse });
  }
  const stamp = range ? localStamp(range.start).slice(0, 19).replace(/[-:]/g, '') : '';
  const bytes = await (await ask({ path: asked.path, query })).arrayBuffer();
  const link = make('a', '');
  link.href = URL.createObjectURL(new Blob([bytes], { type: 'application/octet-stream' }));
  link.download = `ember-${profile.before ? 'diff' : profile.type}-${stamp}${format.ending}`;
  link.click();
  setTimeout(URL.revokeObjectURL, BLOB_LIFE_MILLISECONDS, link.href);
}

/** @param {Offer} offer @param {import('./catalog.js').Format} format */
function choice(offer, format) {
  const made = button('', async () => {
    made.disabled = true;
    await save(offer, format).then(() => dialog('download-dialog').close(),
      (error) => say('download-error', reasonOf(error)));
    made.disabled = false;
  }, make('b', '', format.name), make('span', 'muted', USES[format.name] || format.ending));
  made.value = format.name;
  return made;
}

export function startDownloads() {
  onClick('open-download', () => {
    const offer = offered;
    if (!offer) return;
    const formats = catalog.formats.filter(({ compares }) => compares || !offer.profile.before);
    fill(element('formats'), ...formats.map((format) => choice(offer, format)));
    say('download-error', '');
    dialog('download-dialog').showModal();
  });
}
