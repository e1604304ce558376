import ssl
from dataclasses import dataclass
from email import message_from_bytes, policy
from email.message import EmailMessage

import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.rig.ports import free_port


@dataclass
class Mail:
    recipients: list[str]
    message: EmailMessage


class MailServer:
    """Records every mail and login. `script` holds the next answers to a mail; after it, 250.

    `tls` is None, "starttls" or "implicit". A client that is to trust the server needs `ca_file`.
    """

    def __init__(self, folder, tls=None):
        self.mails, self.logins, self.script = [], [], []
        authority, context = trustme.CA(), ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        authority.issue_cert("127.0.0.1").configure_cert(context)
        self.ca_file = folder / "mail-ca.pem"
        authority.cert_pem.write_to_path(self.ca_file)
        self._controller = Controller(
            self,
            hostname="127.0.0.1",
            port=free_port(),
            ready_timeout=30,
            authenticator=self._log_in,
            auth_require_tls=False,
            ssl_context=context if tls == "implicit" else None,
            tls_context=context if tls == "starttls" else None,
        )
        self._controller.start()
        self.address = f"127.0.0.1:{self._controller.port}"

    def _log_in(self, server, session, envelope, mechanism, credentials):
        self.logins.append((credentials.login.decode(), credentials.password.decode()))
        return AuthResult(success=True)

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(
            Mail(envelope.rcpt_tos, message_from_bytes(envelope.content, policy=policy.default))
        )
        return self.script.pop(0) if self.script else "250 OK"

    def close(self):
        self._controller.stop()
