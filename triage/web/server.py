"""Listen for HTTP, and answer until the process is told to stop."""

import logging
import socket
from contextlib import suppress

import uvicorn

from triage.base.errors import InputError
from triage.base.interrupts import deferred_interrupts
from triage.service.runtime.state import Service
from triage.web.app import create_app

_log = logging.getLogger(__name__)


def listening(host: str, port: int) -> socket.socket:
    """Return a listening socket, or raise InputError if the address cannot be used."""
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except OSError as error:
        remedy = "choose another with --host or --port"
        raise InputError(f"cannot listen on {host}:{port}: {error.strerror}; {remedy}") from None


def server_for(service: Service, listener: socket.socket) -> uvicorn.Server:
    app = create_app(service, listener.getsockname()[0])
    # Addresses can hold sign-in codes, so requests are not logged.
    options = uvicorn.Config(app, log_config=None, access_log=False, timeout_graceful_shutdown=5)
    return uvicorn.Server(options)


def serve_until_stopped(service: Service, listener: socket.socket) -> None:
    # Uvicorn raises the signal again once it has stopped, and for a service that is no error.
    with suppress(KeyboardInterrupt), deferred_interrupts() as interrupt:
        server = server_for(service, listener)
        # Until uvicorn listens for signals itself.
        interrupt.on_arrival = lambda: setattr(server, "should_exit", True)
        if not interrupt.received:
            host, port = listener.getsockname()[:2]
            address = f"http://{f'[{host}]' if ':' in host else host}:{port}"
            _log.info("serving on %s", address, extra={"url": address})
            server.run([listener])
