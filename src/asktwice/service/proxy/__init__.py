"""`serve --proxy`: a request goes upstream as it came, and its reply returns with a verdict."""

from asktwice.service.proxy.routes import guard_routes, proxy_routes
from asktwice.service.proxy.upstream import Upstream

__all__ = ["Upstream", "guard_routes", "proxy_routes"]
