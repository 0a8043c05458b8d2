// Light and dark follow the system, unless the button has chosen one.

const storageKey = 'waggle.theme.1';
const themes = ['auto', 'light', 'dark'];

export function offerThemes(button) {
  let theme = themes.find((name) => name === localStorage.getItem(storageKey)) ?? 'auto';
  function apply() {
    document.documentElement.dataset.theme = theme;
    button.textContent = `Theme: ${theme}`;
    dispatchEvent(new Event('theme'));
  }
  button.onclick = () => {
    theme = themes[(themes.indexOf(theme) + 1) % themes.length];
    localStorage.setItem(storageKey, theme);
    apply();
  };
  matchMedia('(prefers-color-scheme: dark)').onchange = apply;
  apply();
}

// colour resolves one of the stylesheet's colours, for a canvas.
export function colour(name) {
  const probe = document.body.appendChild(document.createElement('i'));
  probe.style.color = `var(--${name})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}
