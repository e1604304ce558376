"""Carries a notification to one person over SMTP."""

import ssl
from email.header import Header
from email.mime.text import MIMEText
from email.utils import format_datetime, formataddr, parseaddr
from urllib.parse import unquote

import aiosmtplib
from pydantic import AnyUrl

from pausegate.notifications.carrier import Parcel, Undelivered
from pausegate.settings import MAIL_ADDRESS, WITHOUT_TLS


class MailCarrier:
    def __init__(self, url: AnyUrl, sender: str) -> None:
        self._url = url
        self._sender_name, self._sender = parseaddr(sender)
        self._tls = ssl.create_default_context()

    async def carry(self, parcel: Parcel) -> None:
        address = parcel.addresses.get(parcel.user_id or "")
        if not address:
            return  # they have left, or lost their address, since the notice was sent
        if not MAIL_ADDRESS.fullmatch(address):
            raise Undelivered(f"the directory's email for {parcel.user_id} is not one plain ASCII address")
        url = self._url
        try:
            await aiosmtplib.send(
                self._compose(parcel, address),
                sender=self._sender,
                recipients=[address],
                hostname=(url.host or "").strip("[]"),
                port=url.port,
                username=url.username and unquote(url.username),
                password=url.password and unquote(url.password),
                use_tls=url.scheme == "smtps",
                # True refuses a server that offers no STARTTLS; the library's default would go on in clear.
                start_tls=url.scheme == "smtp" and url.query != WITHOUT_TLS,
                tls_context=self._tls,
            )
        except aiosmtplib.SMTPAuthenticationError as error:
            # The server's own words may repeat what it was sent.
            raise Undelivered(f"the server refused the user name or password ({error.code})") from None

    def _compose(self, parcel: Parcel, address: str) -> bytes:
        notification = parcel.notification
        paragraphs = (notification["message"] or notification["title"], notification["action_url"])
        mail = MIMEText("\n\n".join(filter(None, paragraphs)) + "\n", "plain", "utf-8")
        mail["From"] = formataddr((self._sender_name, self._sender))
        mail["To"] = address
        # Always encoded, so that a title which looks like an encoded word is not decoded as one.
        subject = Header(" ".join(notification["title"].split()), "utf-8", header_name="Subject")
        mail["Subject"] = subject.encode()
        mail["Date"] = format_datetime(notification["created_at"])
        mail["Message-ID"] = f"<{parcel.id}@{self._sender.rpartition('@')[2]}>"
        mail["Auto-Submitted"] = "auto-generated"
        return mail.as_bytes()
