import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/", "**/dist/"] },
  js.configs.recommended,
  { files: ["src/**/*.js"], languageOptions: { sourceType: "script", globals: globals.browser } },
  { files: ["tests/**/*.mjs"], languageOptions: { globals: { ...globals.node, ...globals.browser } } },
];
