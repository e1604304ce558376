"""Pausegate's own client of Temporal."""

from dataclasses import replace

from temporalio.client import Client, Interceptor
from temporalio.envconfig import ClientConfig, ClientConnectConfig

from pausegate.errors import SetupError
from pausegate.runs.large_payloads import LargePayloadCodec
from pausegate.setup import Setup
from pausegate.store.database import Database


async def connect_temporal(
    database: Database, setup: Setup, address: str | None = None, *, lazy: bool
) -> Client:
    """Connect to `address` or, without one, as the SDK's own environment settings say."""
    try:
        config = ClientConnectConfig() if address else ClientConfig.load_client_connect_config()
    except Exception as error:  # the SDK does not export the class
        raise SetupError(f"Temporal's settings cannot be read: {error}") from None
    config.setdefault("target_host", address or "localhost:7233")
    return own_client(await Client.connect(**config, lazy=lazy), database, setup)


def own_client(client: Client, database: Database, setup: Setup) -> Client:
    """The same connection, on which large payloads go to SQL before the team's own codec sees them."""
    config = client.config(active_config=True)
    converter = setup.data_converter or config["data_converter"]
    config["data_converter"] = replace(
        converter, payload_codec=LargePayloadCodec(database, converter.payload_codec)
    )
    theirs = config["interceptors"]
    added = [each for each in setup.interceptors if isinstance(each, Interceptor) and each not in theirs]
    config["interceptors"] = [*theirs, *added]
    config["plugins"] = []
    return Client(**config)
