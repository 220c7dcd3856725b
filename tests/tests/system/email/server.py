"""server.py CERTIFICATE KEY: an SMTP server that wants STARTTLS and a password, and prints each email as JSON.

It refuses the recipient `nobody@`, and puts off the first email to `busy@`.
"""

import asyncio
import json
import ssl
import sys
from email import message_from_bytes, policy

from aiosmtpd.smtp import SMTP, AuthResult, Envelope, LoginPassword


class Handler:
    was_busy = False

    async def handle_RCPT(self, _server: SMTP, _session: object, envelope: Envelope, to: str, _options: object) -> str:
        if to.startswith("nobody@"):
            return f"550 {to} is unknown"
        envelope.rcpt_tos.append(to)
        return "250 OK"

    async def handle_DATA(self, _server: SMTP, _session: object, envelope: Envelope) -> str:
        message = message_from_bytes(envelope.original_content or b"", policy=policy.default)
        parts = {part.get_content_type(): part.get_content() for part in message.walk() if not part.is_multipart()}
        headers = {name.lower(): str(value) for name, value in message.items()}
        print(json.dumps({"recipients": envelope.rcpt_tos, "headers": headers, "parts": parts}), flush=True)
        if envelope.rcpt_tos[0].startswith("busy@") and not self.was_busy:
            self.was_busy = True
            return "451 later"
        return "250 OK"


def authenticate(_server: SMTP, _session: object, _envelope: Envelope, _mechanism: str, login: object) -> AuthResult:
    return AuthResult(success=login == LoginPassword(b"bank", b"open/sesame"), handled=False)


async def main(certificate: str, key: str) -> None:
    tls, handler = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH), Handler()
    tls.load_cert_chain(certificate, key)

    def session() -> SMTP:
        return SMTP(handler, hostname="localhost", tls_context=tls, auth_required=True, authenticator=authenticate)

    server = await asyncio.get_running_loop().create_server(session, "127.0.0.1", 0)
    print(f"port {server.sockets[0].getsockname()[1]} is open", flush=True)
    await server.serve_forever()


asyncio.run(main(*sys.argv[1:]))
