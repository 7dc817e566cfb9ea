/** Building the page. Strings only ever become text nodes. */

/** @typedef {Node|string|false|null|undefined} Child */

/** @param {string} id */
export function element(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

export const input = /** @type {(id: string) => HTMLInputElement} */ (element);
export const dialog = /** @type {(id: string) => HTMLDialogElement} */ (element);
export const canvas = /** @type {(id: string) => HTMLCanvasElement} */ (element);

/**
 * Replaces the children.
 * @param {Element} parent @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(.../** @type {(Node|string)[]} */ (children.filter(Boolean)));
}

/**
 * Passes the keyboard's focus to the button that replaces the one which had it, or else to
 * the first that `fallback` selects.
 * @param {Element} parent @param {string} fallback @param {() => void} rebuild
 */
export function keepFocus(parent, fallback, rebuild) {
  const old = document.activeElement;
  const hadFocus = old instanceof HTMLElement && parent.contains(old);
  rebuild();
  if (!hadFocus || old.isConnected) return;
  const heir = [...parent.querySelectorAll('button')].find(({ title, textContent }) =>
    title === old.title && textContent === old.textContent) || parent.querySelector(fallback);
  if (heir instanceof HTMLElement) heir.focus({ preventScroll: true });
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {string} className @param {Child[]} children
 */
export function make(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  fill(made, ...children);
  return made;
}

/** @param {string} className @param {() => void} action @param {Child[]} children */
export function button(className, action, ...children) {
  const made = make('button', className, ...children);
  made.type = 'button';
  made.addEventListener('click', action);
  return made;
}

/** @param {string} label @param {() => void} action */
export function closeButton(label, action) {
  const made = button('icon', action, '×');
  made.title = label;
  made.setAttribute('aria-label', label);
  return made;
}

/** @param {string} className @param {string} label @param {string} value @param {Child} [close] */
export function chip(className, label, value, close) {
  return make('span', `chip ${className}`, label && make('span', 'muted', label),
    value && make('span', 'value', value), close);
}

/** @param {string} color */
export function swatch(color) {
  const made = make('span', 'swatch');
  made.style.background = color;
  return made;
}

/** @param {string} id @param {() => void} action */
export function onClick(id, action) {
  element(id).addEventListener('click', action);
}

/** @param {Element} target @param {boolean} isPressed */
export function press(target, isPressed) {
  target.setAttribute('aria-pressed', String(isPressed));
}

/**
 * Shows the text, or hides the element if there is none.
 * @param {string} id @param {string} text
 */
export function say(id, text) {
  element(id).textContent = text;
  element(id).hidden = !text;
}

/**
 * @typedef {object} Message What stands in for a chart that has nothing to show.
 * @property {string} title
 * @property {string} [detail]
 * @property {boolean} [failed]
 * @property {[string, () => void]} [remedy] A button.
 */

/** @param {string} id @param {Message|null} message */
export function showMessage(id, message) {
  const box = element(id);
  box.hidden = !message;
  if (!message) return;
  box.classList.toggle('failed', Boolean(message.failed));
  fill(box, make('b', '', message.title), message.detail && make('p', '', message.detail),
    message.remedy && button('', message.remedy[1], message.remedy[0]));
}

/** @param {Child} label @param {string} value @param {string} [color] */
export function tooltipRow(label, value, color) {
  return make('div', 'row', color && swatch(color), make('span', 'muted', label),
    make('span', '', value));
}

/** @param {number} x @param {number} y In the viewport. @param {Child[]} children */
export function showTooltip(x, y, ...children) {
  const tip = element('tooltip');
  fill(tip, ...children);
  tip.hidden = false;
  const { clientWidth, clientHeight } = document.documentElement;
  const { width, height } = tip.getBoundingClientRect();
  const left = x + width + 22 < clientWidth ? x + 14 : x - width - 14;
  tip.style.left = `${Math.max(8, left)}px`;
  tip.style.top = `${Math.max(8, y + height + 26 < clientHeight ? y + 18 : y - height - 14)}px`;
}

export function hideTooltip() {
  element('tooltip').hidden = true;
}

/**
 * A cleared context that is sharp on this screen.
 * @param {HTMLCanvasElement} surface
 */
export function beginPainting(surface) {
  const { clientWidth: width, clientHeight: height } = surface;
  const scale = window.devicePixelRatio;
  const context = /** @type {CanvasRenderingContext2D} */ (surface.getContext('2d'));
  if (surface.width !== Math.round(width * scale)) surface.width = Math.round(width * scale);
  if (surface.height !== Math.round(height * scale)) surface.height = Math.round(height * scale);
  context.setTransform(scale, 0, 0, scale, 0, 0);
  context.clearRect(0, 0, width + 1, height + 1);
  /** @param {number} position */
  const snap = (position) => Math.round(position * scale) / scale;
  return { context, width, height, snap };
}

/** @typedef {ReturnType<typeof beginPainting>} Painting */

/** @param {number} value @param {number} least @param {number} most */
export function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
