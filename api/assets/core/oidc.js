// Single sign-on: OpenID Connect's code flow with PKCE, as a public client. It leaves the bearer token in the tab's
// `token`. The API checks that token's signature, so claims are only read here.

/** A request to sign in, and the page that it began on.
 * @typedef {{provider: Provider, state: string, nonce: string, verifier: string, page: string}} Attempt */
/** What the tab keeps of a sign-in, beside its token.
 * @typedef {{provider: Provider, subject: string, idToken: string, refreshToken?: string}} Grant */

const TIMEOUT_MS = 10_000;
/** The least time between two renewals, so that polling with a token that is refused does not flood the provider. */
const REST_MS = 5000;
/** The `state` of a sign-in in a window of its own starts so, and the answer comes back on the channel of this name. */
const IN_WINDOW = "in-window.";

/** @param {string} name */
const stored = (name) => JSON.parse(sessionStorage.getItem(name) ?? "null");
/** @returns {Grant | null} */
const grant = () => stored("grant");
/** The address that the provider sends people back to. */
const home = () => location.origin + location.pathname;

/** @param {Uint8Array} bytes */
function base64url(bytes) {
  const text = btoa(String.fromCharCode(...bytes));
  return text.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

const secret = () => base64url(crypto.getRandomValues(new Uint8Array(32)));

/** @param {string} jwt */
function claimsOf(jwt) {
  const bytes = atob(jwt.split(".")[1].replaceAll("-", "+").replaceAll("_", "/"));
  return JSON.parse(new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0))));
}

/** @param {string} endpoint it may have a query of its own @param {Record<string, string>} parameters */
function address(endpoint, parameters) {
  const url = new URL(endpoint);
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  return url.href;
}

/** @param {Record<string, string>} answer */
const refusal = ({ error, error_description }) =>
  new Error(`The provider refused: ${error_description ?? error ?? "it gave no reason"}`);

/** @param {Provider} provider @returns {Promise<[Attempt, string]>} with the address at which to sign in */
async function prepare(provider, prefix = "") {
  if (!isSecureContext) throw new Error("Single sign-on needs this page to be served over HTTPS.");
  const [state, nonce, verifier] = [prefix + secret(), secret(), secret()];
  const challenge = await crypto.subtle.digest("SHA-256", new TextEncoder().encode(verifier));
  const url = address(provider.authorization_endpoint ?? "", {
    ...provider.parameters,
    response_type: "code",
    client_id: provider.client_id,
    redirect_uri: home(),
    state,
    nonce,
    code_challenge: base64url(new Uint8Array(challenge)),
    code_challenge_method: "S256",
  });
  return [{ provider, state, nonce, verifier, page: location.hash }, url];
}

/** @param {Provider} provider @param {Record<string, string>} form @returns {Promise<Record<string, string>>} */
async function fetchTokens(provider, form) {
  const { resource } = provider.parameters;
  const body = new URLSearchParams({ ...form, ...(resource && { resource }), client_id: provider.client_id });
  const signal = AbortSignal.timeout(TIMEOUT_MS);
  const response = await fetch(provider.token_endpoint ?? "", { method: "POST", body, signal }).catch(() => {
    throw new Error(`The provider does not answer, or does not allow requests from ${location.origin}.`);
  });
  const tokens = await response.json().catch(() => ({}));
  if (!response.ok) throw Object.assign(refusal(tokens), { cause: response.status < 500 && "refused" });
  return tokens;
}

/** @param {Grant} granted @param {Record<string, string>} tokens */
function keep(granted, tokens) {
  const { id_token: idToken = granted.idToken, refresh_token: refreshToken = granted.refreshToken } = tokens;
  sessionStorage.setItem("grant", JSON.stringify({ ...granted, idToken, refreshToken }));
  const token = tokens[granted.provider.bearer];
  if (token) sessionStorage.setItem("token", token);
}

/** Turns the provider's answer into tokens. @param {Attempt} attempt @param {Record<string, string>} answer */
async function redeem({ provider, nonce, verifier }, answer) {
  if ((answer.iss ?? provider.issuer) !== provider.issuer) throw new Error("The answer is from another provider.");
  if (!answer.code) throw refusal(answer);
  const form = { grant_type: "authorization_code", code: answer.code, redirect_uri: home(), code_verifier: verifier };
  const tokens = await fetchTokens(provider, form);
  const claims = tokens.id_token ? claimsOf(tokens.id_token) : {};
  if (claims.nonce !== nonce || claims.iss !== provider.issuer || ![claims.aud].flat().includes(provider.client_id)) {
    throw new Error("The provider's ID token is not for this sign-in.");
  }
  keep({ provider, subject: claims.sub, idToken: tokens.id_token }, tokens);
}

export const isSignedOn = () => grant() !== null;

/** Leaves for the provider's page. @param {Provider} provider */
export async function signOn(provider) {
  const [attempt, url] = await prepare(provider);
  sessionStorage.setItem("attempt", JSON.stringify(attempt));
  location.assign(url);
}

/** Takes the provider's answer, if the page's address has one, and goes back to the page that was asked for.
 * @returns {Promise<"passed on" | undefined>} */
export async function finishSignOn() {
  const answer = Object.fromEntries(new URLSearchParams(location.search));
  if (!answer.code && !answer.error) return;
  /** @type {Attempt | null} */
  const attempt = stored("attempt");
  sessionStorage.removeItem("attempt");
  history.replaceState(null, "", home() + (attempt?.page ?? ""));
  if (answer.state?.startsWith(IN_WINDOW)) {
    new BroadcastChannel(IN_WINDOW).postMessage(answer);
    close();
    return "passed on";
  }
  if (!attempt || attempt.state !== answer.state) throw new Error("This sign-in did not begin in this tab. Try again.");
  await redeem(attempt, answer);
}

/**
 * Signs in again in a window of its own, so that this page stays as it is. The person may never finish.
 * @param {(isSamePerson: Promise<boolean>) => unknown} onAnswer
 */
export async function signOnInWindow(onAnswer) {
  const before = grant();
  if (!before) return;
  const [attempt, url] = await prepare(before.provider, IN_WINDOW);
  if (!open(url, "sign-in", "popup,width=520,height=680")) throw new Error("Allow pop-ups for this page, to sign in.");
  // A provider's opener policy cuts the window off from this one, but not from a channel.
  const channel = new BroadcastChannel(IN_WINDOW);
  channel.onmessage = ({ data: answer }) => {
    if (answer.state !== attempt.state) return;
    channel.close();
    if (isSignedOn()) onAnswer(redeem(attempt, answer).then(() => grant()?.subject === before.subject));
  };
}

/** Shared by all the requests that are refused at about one time. @type {Promise<void> | undefined} */
let renewal;

/** For a request that is about to be sent. If its token is refused, the function that this returns tries the refresh
 * token, and says whether the tab then has a newer token of the same person. */
export function renewer() {
  const token = () => sessionStorage.getItem("token");
  const [sent, subject] = [token(), grant()?.subject];
  return async () => {
    const granted = grant();
    if (granted?.refreshToken && token() === sent) {
      await (renewal ??= useRefreshToken(granted).finally(() => setTimeout(() => (renewal = undefined), REST_MS)));
    }
    return isSignedOn() && grant()?.subject === subject && token() !== sent;
  };
}

/** @param {Grant} before */
async function useRefreshToken(before) {
  const form = { grant_type: "refresh_token", refresh_token: before.refreshToken ?? "" };
  // A refresh token is spent if it is refused, or brings no token for the API. After an outage it may still be good.
  const tokens = await fetchTokens(before.provider, form).then(
    (given) => (given[before.provider.bearer] ? given : { refresh_token: "" }),
    (error) => ({ refresh_token: error.cause === "refused" ? "" : form.refresh_token }),
  );
  // The person may have signed out or in meanwhile.
  if (grant()?.refreshToken === before.refreshToken) keep(before, tokens);
}

/** Where the provider ends its own session, if it has such a page. */
export function signOutAddress() {
  const { provider, idToken = "" } = grant() ?? {};
  if (!provider?.end_session_endpoint) return;
  // An address stays in the browser's history, so it must not hold a token that the API takes.
  const hint = provider.bearer !== "id_token" && { id_token_hint: idToken };
  const parameters = { client_id: provider.client_id, post_logout_redirect_uri: home(), ...hint };
  return address(provider.end_session_endpoint, parameters);
}
