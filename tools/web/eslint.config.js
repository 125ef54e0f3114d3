import js from "@eslint/js";

const browser = ["HTMLElement", "AbortSignal", "DOMParser", "Element", "document", "fetch", "getSelection", "location", "setTimeout"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: Object.fromEntries(browser.map((name) => [name, "readonly"])) },
    rules: { eqeqeq: "error", "no-eval": "error", "no-implied-eval": "error", "no-var": "error", "prefer-const": "error" },
  },
];
