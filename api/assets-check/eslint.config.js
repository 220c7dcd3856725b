import js from "@eslint/js";
import globals from "globals";

const parsesMarkup = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...parsesMarkup.map((property) => ({ property, message: "Build elements with `h`, which only sets text." })),
      ],
    },
  },
  { files: ["tests/provider/*.js"], languageOptions: { globals: globals.node } },
];
