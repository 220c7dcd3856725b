// Signing in: at the provider of single sign-on, or with a static token.

import { ApiError, messageOf } from "../core/api.js";
import { h } from "../core/dom.js";
import { read, redraw } from "../core/live.js";
import { finishSignOn, isSignedOn, signOn } from "../core/oidc.js";
import { hasLapsed, identify, signOut, whoami } from "../core/session.js";
import { control, textIn } from "../ui/form.js";
import { button, failure, loaded } from "../ui/widgets.js";

/** @type {import("../ui/fields.js").Input} */
const TOKEN = { name: "token", type: "password", required: true, hint: "It is kept in this tab until you close it." };

/** Why the last try failed. */
let fault = "";
/** This window was opened only to sign in for another one. */
let hasPassedOn = false;

/** @param {Promise<unknown>} attempt */
async function note(attempt) {
  const explain = (/** @type {unknown} */ error) =>
    error instanceof ApiError && error.status === 401 ? "This server does not know the token." : messageOf(error);
  fault = await attempt.then(() => "", explain);
  redraw();
}

export async function returnFromProvider() {
  try {
    hasPassedOn = (await finishSignOn()) === "passed on";
  } catch (error) {
    fault = messageOf(error);
  }
}

/** A 403 is for someone whom the provider knows, and who has no role. */
export const mustSignIn = () => hasPassedOn || ([401, 403].includes(whoami().error?.status ?? 0) && !hasLapsed());

/** @param {Provider} provider */
function singleSignOn(provider) {
  const canBegin = provider.authorization_endpoint && provider.token_endpoint;
  const refused = isSignedOn() && whoami().error;
  return [
    refused && failure(refused.message),
    provider.error && failure(`Single sign-on is not available: ${provider.error}`),
    canBegin && button("Continue with single sign-on", () => note(signOn(provider)), { class: "primary" }),
    refused && button("Sign out", signOut),
  ];
}

/** @param {WaysToSignIn} ways */
function choices({ provider, static_tokens }) {
  // A provider without a page for people gives out its tokens in some other way.
  const takesToken = static_tokens || (provider && !provider.error && !provider.authorization_endpoint);
  const submit = h("button", { type: "submit", class: !provider && "primary" }, "Sign in");
  return [
    provider ? singleSignOn(provider) : !takesToken && failure(whoami().error?.message),
    takesToken && control(TOKEN, "sign-in"),
    fault && failure(fault),
    takesToken && submit,
  ];
}

/** @param {import("../core/dom.js").Child} brand */
export function signInPage(brand) {
  const onsubmit = (/** @type {SubmitEvent & {currentTarget: HTMLFormElement}} */ event) => {
    event.preventDefault();
    note(identify("token", textIn(event.currentTarget, TOKEN).trim()));
  };
  const ways = read("../sign-in.json");
  const content = hasPassedOn
    ? h("p", {}, "You can close this window.")
    : ways.data
      ? choices(ways.data)
      : loaded(ways, () => null);
  return h("main.sign-in", {}, h("form.card", { onsubmit }, brand, h("h1", {}, "Sign in"), content));
}
