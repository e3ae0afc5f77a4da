"""A guard in front of any model: the HTTP routes and the review page."""

from asktwice.core.errors import require_extra

require_extra("serve", "fastapi", "fastapi_offline", "httpx2", "prometheus_client", "uvicorn")

from asktwice.service.app import create_app, serve  # noqa: E402
from asktwice.service.options import ServiceOptions  # noqa: E402

__all__ = ["ServiceOptions", "create_app", "serve"]
