import pytest

from pausegate.errors import SetupError
from pausegate.settings import read_settings

SECRET = "whsec_" + "hush" * 8
MAIL = {"smtp_url": "smtp://user:hush@127.0.0.1", "mail_from": "Flows <flows@example.test>"}
WEBHOOK = {"notify_webhook_url": "https://127.0.0.1/hush", "notify_webhook_secret": SECRET}


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (MAIL | {"mail_from": ""}, "PAUSEGATE_MAIL_FROM: is required when PAUSEGATE_SMTP_URL is set"),
        (MAIL | {"smtp_url": ""}, "PAUSEGATE_SMTP_URL: is required when"),
        (MAIL | {"mail_from": "flows"}, "PAUSEGATE_MAIL_FROM: must be an address"),
        (MAIL | {"smtp_url": "imap://user:hush@127.0.0.1"}, "PAUSEGATE_SMTP_URL: .*smtps"),
        (MAIL | {"smtp_url": "smtp://user:hush@127.0.0.1?tls=off"}, "sent in clear"),
        (MAIL | {"smtp_url": "smtp://127.0.0.1?verify=no"}, "the only option"),
        (MAIL | {"smtp_url": "smtp://user@127.0.0.1"}, "both a user name and a password"),
        (WEBHOOK | {"notify_webhook_secret": ""}, "PAUSEGATE_NOTIFY_WEBHOOK_SECRET: is required when"),
        (WEBHOOK | {"notify_webhook_url": ""}, "PAUSEGATE_NOTIFY_WEBHOOK_URL: is required when"),
        (WEBHOOK | {"notify_webhook_secret": "whsec_hush"}, "at least 24 random bytes"),
        (WEBHOOK | {"notify_webhook_url": "http://user:hush@127.0.0.1"}, "sent in clear"),
    ],
)
def test_a_channel_that_is_half_set_or_unsafe_is_refused_without_showing_its_secret(given, words):
    with pytest.raises(SetupError, match=words) as refusal:
        read_settings(database_url="sqlite:///x", **given)

    assert "hush" not in refusal.value.message


def test_settings_can_be_copied_and_printed_without_their_secrets():
    settings = read_settings(database_url="sqlite:///x", **MAIL, **WEBHOOK)

    assert read_settings(**vars(settings)) == settings
    assert "hush" not in repr(settings)
