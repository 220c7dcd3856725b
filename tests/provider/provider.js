// An OpenID provider on loopback, and on a second port the means for a test to steer it. Given the files of a
// certificate and its key, it serves HTTPS. It replaces each of the library's own pages, which load a font from the web.

import { generateKeyPairSync } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import http from "node:http";
import https from "node:https";
import { json, text } from "node:stream/consumers";
import { SignJWT, UnsecuredJWT } from "jose";
import Provider from "oidc-provider";

const GROUPS = { ada: ["admins"], olga: ["clerks", "north"], nobody: ["canteen"] };
/** The audience of access tokens. */
const API = "urn:casework:api";
const KEY_KINDS = {
  RS: ["rsa", { modulusLength: 2048 }],
  ES256: ["ec", { namedCurve: "P-256" }],
  ES384: ["ec", { namedCurve: "P-384" }],
  Ed: ["ed25519"],
};

/** `site` is the dashboard's address, and `keys` are those that are published. */
const settings = { site: "http://127.0.0.1/", keys: ["RS-1"], down: false };
/** How many requests each path has had. */
const requests = {};
const pairs = new Map();

/** The start of a key's id says what kind it is. */
function pair(kid) {
  if (!pairs.has(kid)) pairs.set(kid, generateKeyPairSync(...KEY_KINDS[kid.split("-")[0]]));
  return pairs.get(kid);
}

const page = (content) => `<!doctype html><title>Provider</title><link rel="icon" href="data:,">${content}`;

function client(client_id, ...grants) {
  return {
    client_id,
    token_endpoint_auth_method: "none",
    grant_types: ["authorization_code", ...grants],
    redirect_uris: [settings.site],
    post_logout_redirect_uris: [settings.site],
  };
}

function configure() {
  const logoutButton = '<button form="op.logoutForm" name="logout" value="yes">End the session</button>';
  return new Provider(issuer, {
    clients: [client("casework"), client("dashboard", "refresh_token")],
    jwks: { keys: settings.keys.map((kid) => ({ ...pair(kid).privateKey.export({ format: "jwk" }), kid })) },
    cookies: { keys: ["for tests only"] },
    claims: { openid: ["sub"], profile: ["groups"], email: ["email"] },
    conformIdTokenClaims: false,
    findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: GROUPS[sub] }) }),
    extraTokenClaims: (_, token) => ({ groups: GROUPS[token.accountId] }),
    issueRefreshToken: (_, client) => client.grantTypeAllowed("refresh_token"),
    clientBasedCORS: (_, origin) => origin === new URL(settings.site).origin,
    renderError: (context, { error_description }) => void (context.body = error_description),
    // Consent is taken for granted, as for a company's own application.
    async loadExistingGrant({ oidc }) {
      const grant = new oidc.provider.Grant({ clientId: oidc.client.clientId, accountId: oidc.session.accountId });
      grant.addOIDCScope(oidc.params.scope);
      await grant.save();
      return grant;
    },
    features: {
      devInteractions: { enabled: false },
      rpInitiatedLogout: {
        logoutSource: (context, form) => void (context.body = page(form + logoutButton)),
        postLogoutSuccessSource: (context) => void (context.body = page("The session has ended.")),
      },
      resourceIndicators: { getResourceServerInfo: () => ({ scope: "", audience: API, accessTokenFormat: "jwt" }) },
    },
  });
}

async function interact(request, response) {
  if (request.method === "GET") {
    const form = `<form method="post"><label for="name">Name</label><input id="name" name="name">
      <button>Log in</button><button name="decline" value="yes">Decline</button></form>`;
    return response.setHeader("Content-Type", "text/html").end(page(form));
  }
  const form = new URLSearchParams(await text(request));
  const declined = { error: "access_denied", error_description: "the person declined" };
  const result = form.has("decline") ? declined : { login: { accountId: form.get("name") } };
  await provider.interactionFinished(request, response, result);
}

function serve(request, response) {
  const { pathname } = new URL(request.url, issuer);
  requests[pathname] = (requests[pathname] ?? 0) + 1;
  if (settings.down) request.socket.destroy();
  else if (pathname.startsWith("/interaction/")) interact(request, response);
  else provider.callback()(request, response);
}

/** `key` is the one that signs, if that is not the one that the header names. An HMAC's secret is the public key. */
function mint({ claims, header, key = header.kid }) {
  if (header.alg === "none") return new UnsecuredJWT(claims).encode();
  const { publicKey, privateKey } = pair(key);
  const secret = Buffer.from(publicKey.export({ type: "spki", format: "pem" }));
  return new SignJWT(claims).setProtectedHeader(header).sign(header.alg.startsWith("HS") ? secret : privateKey);
}

const commands = {
  "/settings": (changes) => {
    Object.assign(settings, changes);
    provider = configure();
    return { issuer };
  },
  "/requests": () => requests,
  "/token": mint,
};

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

const [cert, key] = process.argv.slice(2).map((file) => readFileSync(file));
const server = cert ? https.createServer({ cert, key }, serve) : http.createServer(serve);
const issuer = `${cert ? "https" : "http"}://${await listen(server)}`;
let provider = configure();

const control = http.createServer(async (request, response) => {
  response.end(JSON.stringify(await commands[request.url](await json(request))));
});
// A connection that closes just as the test uses it again would fail the test.
control.keepAliveTimeout = server.keepAliveTimeout = 0;
console.log(`listening address=${await listen(control)} `);
