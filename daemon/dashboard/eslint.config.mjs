import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["assets/lib"] },
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "max-lines": ["error", 300],
      "no-restricted-syntax": ["error", { selector: "TemplateElement[value.raw=/innerHTML/i]", message: "A feed's text stays text." }],
      "prefer-const": "error",
    },
  },
];
