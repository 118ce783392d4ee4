// Chooses the light or dark theme. This is not a module, so that it runs before the first paint.
{
  const system = matchMedia("(prefers-color-scheme: dark)");
  const root = document.documentElement;
  let chosen = null;

  // A browser that is told to keep no site data throws on any use of localStorage.
  const remember = (use) => {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  };
  const apply = () => {
    root.dataset.theme = chosen ?? (system.matches ? "dark" : "light");
    dispatchEvent(new Event("themechange"));
  };

  chosen = remember((storage) => storage.getItem("ktrace-theme"));
  apply();
  system.addEventListener("change", apply);
  addEventListener("themetoggle", () => {
    chosen = root.dataset.theme === "dark" ? "light" : "dark";
    remember((storage) => storage.setItem("ktrace-theme", chosen));
    apply();
  });
}
