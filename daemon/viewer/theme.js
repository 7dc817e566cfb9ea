/** Light or dark: as the system says, until the user chooses. */
import { onClick } from './dom.js';

const STORAGE_KEY = 'ember-theme';
const root = document.documentElement;
const systemIsDark = matchMedia('(prefers-color-scheme: dark)');

let repaint = () => {};

/**
 * A value from controls.css.
 * @param {string} name
 */
export function themed(name) {
  return getComputedStyle(root).getPropertyValue(`--${name}`).trim();
}

function storedChoice() {
  try {
    return localStorage.getItem(STORAGE_KEY);
  } catch (blocked) {
    return null;
  }
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  repaint = listener;
}

export function startTheme() {
  let choice = storedChoice();
  const apply = () => {
    root.classList.toggle('dark', choice ? choice === 'dark' : systemIsDark.matches);
    repaint();
  };
  systemIsDark.addEventListener('change', apply);
  onClick('theme', () => {
    choice = root.classList.contains('dark') ? 'light' : 'dark';
    apply();
    localStorage.setItem(STORAGE_KEY, choice);
  });
  apply();
}
