"""HTTP with retries, proxies and redirects that leak nothing. Loads httpx at the first request."""

from nodeimg.net.client import Http, Reply, Request, Stream
from nodeimg.net.retry import Transient, retrying
from nodeimg.net.urls import redact

__all__ = ["Http", "Reply", "Request", "Stream", "Transient", "redact", "retrying"]
