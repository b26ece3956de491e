"""HTTP with retries, proxies and redirects that leak nothing. Loads httpx at the first request."""

from nodeimg.support.net.client import Http, Reply, Request, Stream
from nodeimg.support.net.retry import Transient, retrying
from nodeimg.support.net.urls import redact

__all__ = ["Http", "Reply", "Request", "Stream", "Transient", "redact", "retrying"]
